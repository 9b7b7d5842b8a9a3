// Requests to the server's private endpoints, under /page.

const NO_ANSWER = "midtone did not answer";
const QUEUE_TRIES = 300; // a second apart

/** Its message is for the user. `status` is 0 if there was no answer. */
export class RequestError extends Error {
  constructor(status, detail) {
    super(detail ?? (status ? `the server answered with error ${status}` : NO_ANSWER));
    this.status = status;
  }

  /** Whether the same request may succeed later. */
  get isTransient() {
    return [0, 404].includes(this.status) || this.status >= 500;
  }
}

export const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));

export const address = (path) => `/page/${path}`;

const unanswered = () => Promise.reject(new RequestError(0));

/** The answer's body and headers, once the server's queue has room. A `body` is posted as JSON. */
async function request(path, read, { body, method = body ? "POST" : "GET" } = {}) {
  const options = { method, body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  for (let tries = 0; ; tries++) {
    const response = await fetch(address(path), options).catch(unanswered);
    if (response.ok) return [await response[read]().catch(unanswered), response.headers];
    if (!response.headers.has("Retry-After") || tries > QUEUE_TRIES) {
      throw new RequestError(response.status, (await response.json().catch(() => ({}))).detail);
    }
    await pause(1);
  }
}

export const json = async (path, body) => (await request(path, "json", { body }))[0];

export const blob = async (path) => (await request(path, "blob"))[0];

/** A failure is ignored, since whatever the server holds expires by itself. */
export const discard = (path) => request(path, "text", { method: "DELETE" }).catch(() => {});

/** A preview's JPEG, and the controls that were set automatically. */
export async function view(key, viewport, thumbnail = false) {
  const [picture, headers] = await request(`items/${key}/view?thumbnail=${thumbnail}`, "blob", { body: viewport });
  return { picture, automatic: JSON.parse(headers.get("X-Midtone-Controls")) };
}

/** Only XMLHttpRequest reports an upload's progress. */
export function upload(name, file, onProgress) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", address(`items?${new URLSearchParams({ name })}`));
    request.responseType = "json";
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onloadend = () => {
      if (request.status === 200) resolve(request.response);
      else reject(new RequestError(request.status, request.status ? request.response?.detail : `it cannot be read, or ${NO_ANSWER}`));
    };
    request.send(file);
  });
}

/** Hand a file to the browser's own downloads, which need not hold it in memory. */
export function save(path) {
  Object.assign(document.createElement("a"), { href: address(path), download: "" }).click();
}
