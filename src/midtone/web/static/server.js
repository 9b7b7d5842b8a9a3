// The page's requests.

const GONE = "midtone does not answer: is it still running?";

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export function address(path, query = {}) {
  return `/page/${path}?${new URLSearchParams(query)}`;
}

/** The response, once the server has room. Any failure is an Error whose message is for the user. */
export async function ask(path, { query, method = "GET", body } = {}) {
  const options = body ? { method: "POST", body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { method };
  for (let tries = 0; ; tries++) {
    const response = await fetch(address(path, query), options).catch(() => Promise.reject(new Error(GONE)));
    if (response.ok) return response;
    if (!response.headers.has("Retry-After") || tries > 300) throw new Error((await response.json()).detail);
    await pause(1);
  }
}

export const askFor = async (...request) => (await ask(...request)).json();

/** Only XMLHttpRequest tells how an upload is getting on. */
export function upload(file, tell) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address("items", { name: file.name }));
    request.responseType = "json";
    request.upload.onprogress = (event) => tell(event.loaded / event.total);
    request.onerror = () => reject(new Error(`it cannot be read, or ${GONE}`));
    request.onload = () => (request.status === 200 ? resolve(request.response) : reject(new Error(request.response?.detail ?? GONE)));
    request.send(file);
  });
}

export function save(path) {
  Object.assign(document.createElement("a"), { href: address(path), download: "" }).click();
}
