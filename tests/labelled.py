"""Made-up labelled photos: a warm box and a cool one on a grey street, in the dark."""

import json

import numpy as np
from scenes import noisy, save

ROAD, SKY, PERSON, CAR = 0, 10, 11, 13
LABEL_IDS = {ROAD: 7, SKY: 23, PERSON: 24, CAR: 26}
COLOURS = {ROAD: (90, 90, 90), SKY: (150, 170, 150), PERSON: (230, 110, 60), CAR: (50, 110, 230)}


def street(k):
    """The photo, its train ids, and the corners of its person and its car."""
    boxes = {PERSON: (6 + 5 * k, 20, 22 + 5 * k, 52), CAR: (60, 30 + 2 * k, 90, 50 + 2 * k)}
    ids = np.full((64, 96), ROAD, np.uint8)
    ids[:16] = SKY
    for kind, (left, top, right, bottom) in boxes.items():
        ids[top:bottom, left:right] = kind
    return (
        noisy(np.select([ids[..., None] == kind for kind in COLOURS], list(map(np.array, COLOURS.values()))) / 9, 0.5),
        ids,
        boxes,
    )


def save_faces(folder, count=4):
    (folder / "labels").mkdir(parents=True)
    for k in range(count):
        photo, _, boxes = street(k)
        save(folder / f"images/{k}.png", photo)
        (folder / f"labels/{k}.txt").write_text(f"1\n{' '.join(map(str, boxes[PERSON]))}\n")
    return folder


def save_coco(folder, count=4):
    labels = {
        "images": [],
        "annotations": [],
        "categories": [{"id": PERSON, "name": "person"}, {"id": CAR, "name": "Car"}],
    }
    for k in range(count):
        photo, _, boxes = street(k)
        save(folder / f"val2017/{k}.png", photo)
        labels["images"].append({"id": 100 + k, "file_name": f"{k}.png", "height": 64, "width": 96})
        for kind, (x, y, right, bottom) in boxes.items():
            labels["annotations"].append(
                {"image_id": 100 + k, "category_id": kind, "bbox": [x, y, right - x, bottom - y]}
            )
    (folder / "annotations").mkdir()
    (folder / "annotations/instances_val2017.json").write_text(json.dumps(labels))
    (folder / "annotations/captions_val2017.json").write_text("{}")
    return folder


def save_streets(folder, layout, count=4):
    for k in range(count):
        photo, ids, _ = street(k)
        if layout == "ACDC":
            ids[:2], place = 255, f"{('night', 'fog')[k % 2]}/val/GOPR/frame_{k}"
            (
                save(folder / f"rgb_anon/{place}_rgb_anon.png", photo),
                save(folder / f"gt/{place}_gt_labelTrainIds.png", ids),
            )
        else:
            save(folder / f"leftImg8bit/val/ulm/ulm_{k}_leftImg8bit.png", photo)
            save(
                folder / f"gtFine/val/ulm/ulm_{k}_gtFine_labelIds.png",
                np.vectorize(LABEL_IDS.get)(ids).astype(np.uint8),
            )
    return folder


def segment(pixels):
    """Tells the colours apart, once there is light enough."""
    red, _, blue = pixels.astype(int).transpose(2, 0, 1)
    return np.select(
        [red > blue + 40, blue > red + 40, (np.arange(len(red)) < len(red) / 4)[:, None]], [PERSON, CAR, SKY], ROAD
    )


def detect(pixels):
    found = {name: np.argwhere(segment(pixels) == kind) for name, kind in (("person", PERSON), ("car", CAR))}
    return [
        (*places.min(0)[::-1], *places.max(0)[::-1] + 1, 0.9, name) for name, places in found.items() if len(places)
    ]


def detect_one(pixels):
    return [find[:5] for find in detect(pixels) if find[5] == "person"]
