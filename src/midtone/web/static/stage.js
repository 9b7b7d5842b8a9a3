// What lies over and under the viewer: a photo's error, and a clip's scrubber and player.

import * as actions from "./actions.js";
import { $, enable, onPress, setText } from "./dom.js";
import * as downloads from "./downloads.js";
import { toast } from "./messages.js";
import { store } from "./store.js";
import { MISSING, retry } from "./sync.js";

const clock = (seconds) => `${Math.floor(seconds / 60)}:${(seconds % 60).toFixed(1).padStart(4, "0")}`;

function drawNotice(photo) {
  $("notice").hidden = Boolean(photo.info) && !photo.error;
  $("retry").hidden = !photo.error;
  setText($("retry"), photo.error === MISSING ? "Choose the file" : "Try again");
  setText($("notice-text"), photo.error ? `${photo.name}: ${photo.error}` : `${photo.job?.label ?? "Waiting"}…`);
}

function drawClip(photo) {
  const [player, address] = [$("player"), downloads.playable(photo)];
  $("timeline").hidden = photo.info?.kind !== "clip" || Boolean(photo.error);
  if (!$("timeline").hidden) {
    const time = photo.time ?? photo.info.start;
    Object.assign($("scrubber"), { max: photo.info.length, value: time, ariaValueText: clock(time) });
    $("time").value = `${clock(time)} / ${clock(photo.info.length)}`;
    setText($("play"), address ? "Back to the frame" : "Play the result");
    enable($("play"), actions.canDownload(photo));
  }
  if (player.hidden === !address) return;
  player.hidden = !address;
  if (address) player.src = `${address}?at=${Date.now()}`; // a browser keeps what it has played, by its address
  else player.pause();
}

export function start() {
  $("retry").onclick = () => (store.current.error === MISSING ? $("files").click() : retry(store.current));
  $("scrubber").oninput = () => {
    if (downloads.playable(store.current)) downloads.dismiss();
    store.set(store.current, { time: $("scrubber").valueAsNumber });
  };
  onPress($("play"), actions.togglePlayer);
  $("player").onerror = () => {
    if ($("player").hidden) return;
    downloads.dismiss();
    toast("This browser cannot play the clip. Download it instead.", { bad: true });
  };
  store.subscribe(() => {
    if (!store.current) return $("player").pause();
    drawNotice(store.current);
    drawClip(store.current);
  });
}
