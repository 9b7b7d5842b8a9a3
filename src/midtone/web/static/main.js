// Starts the page. The store is the model, sync and downloads talk to the server, and the rest draw the store.

import * as actions from "./actions.js";
import * as downloads from "./downloads.js";
import * as fileOptions from "./file-options.js";
import * as intake from "./intake.js";
import * as keyboard from "./keyboard.js";
import * as messages from "./messages.js";
import * as panel from "./panel.js";
import * as session from "./session.js";
import * as sliders from "./sliders.js";
import * as stage from "./stage.js";
import * as strip from "./strip.js";
import * as sync from "./sync.js";
import * as thumbnails from "./thumbnails.js";
import { Viewer } from "./viewer.js";

const viewer = new Viewer();
for (const part of [panel, sliders, fileOptions, stage, strip, thumbnails, messages, sync]) part.start();
keyboard.start(viewer);
intake.listen(actions.add, (error) => messages.toast(`The files could not be added: ${error.message}`, { bad: true }));

const unfinished = session.restore();
if (unfinished) downloads.start(unfinished);
