import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from oracle.core.errors import InputError
from oracle.core.imaging.images import Framing, decode_image, decode_mask, encode_png, upright_size
from oracle.core.readers.archives import Member
from oracle.core.readers.objects import read_objects
from oracle.core.runs.details import ImageDetails
from tests.support.files import picture, saved, zipped

FRAMING = Framing(20, 20, 1, crop=0.5, interpolation="nearest")
THING = np.zeros((80, 160), bool)
THING[24:40, 64:96] = True
DETAILS = ImageDetails.of(encode_png(THING), FRAMING, None, {})
GREY = Image.fromarray(THING.astype(np.uint8) * 255)
VOC = (
    "<annotation><size><width>160</width><height>80</height></size><object><bndbox>"
    "<xmin>64</xmin><ymin>24</ymin><xmax>96</xmax><ymax>40</ymax></bndbox></object></annotation>"
)


def coco(**annotation):
    images = [{"id": 7, "file_name": "a.jpg", "width": 160, "height": 80}]
    return json.dumps({"images": images, "annotations": [{"image_id": 7, "bbox": [64, 24, 32, 16]} | annotation]})


def read(files, details=DETAILS):
    data = {name: each.encode() if isinstance(each, str) else each for name, each in files.items()}
    members = [Member(name, len(each), lambda each=each: io.BytesIO(each)) for name, each in data.items()]
    return read_objects(members, {"cats/a.jpg": details, "cats/b.jpg": details}, (20, 20))


def seen(thing):
    return FRAMING.frame(encode_png(thing))[..., 0] > 0


@pytest.mark.parametrize(
    "files",
    [
        {"a.png": encode_png(THING)},
        {"masks/cats/a_mask.png": encode_png(THING.astype(np.uint8))},
        {"a.jpg": saved(GREY, "JPEG")},
        {"a.png": saved(GREY.resize((80, 40), Image.Resampling.NEAREST).convert("P"))},
        {"a.png": saved(Image.merge("LA", [Image.new("L", GREY.size), GREY]))},
        {"a.png": encode_png(seen(THING))},
        {"all.zip": zipped({"a.xml": VOC, "README.md": "Boxes"})},
        {"b.csv": "file,xmin,ymin,xmax,ymax\na.jpg,64,24,96,40\nb.jpg,,,,"},
        {"b.csv": "file,xmin,ymin,xmax,ymax\na.jpg,64,24,80,40\na.jpg,80,24,96,40"},
        {"b.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,320,160,cat,128,48,192,80"},
        {"b.csv": "file,xmin,ymin,xmax,ymax,width,height\na.jpg,64,24,96,40,32,16"},
        {"b.csv": "Image;X;Y;Width;Height\na;64;24;32;16"},
        {"b.csv": "ImageID;XMin;XMax;YMin;YMax\na;0,4;0,6;0,3;0,5"},
        {"b.csv": "file,cx,cy,w,h\na.jpg,0.5,0.4,0.2,0.2"},
        {"c.json": coco()},
        {"c.json": coco(bbox=[0, 0, 1, 1], segmentation=[[64, 24, 96, 24, 96, 40, 64, 40]])},
        {"labels/a.txt": "3 0.5 0.4 0.2 0.2\r\n", "labels/b.txt": "", "classes.txt": "cat"},
    ],
    ids=lambda files: next(iter(files)),
)
def test_every_form_gives_the_object_as_the_model_saw_it(files):
    found = read(files)
    assert np.array_equal(decode_mask(found.masks["cats/a.jpg"]), seen(THING))
    assert (len(found.masks), found.as_read.unmatched_images) == (1, 1)


@given(st.integers(30, 48), st.integers(10, 28), st.integers(2, 30), st.integers(2, 10))
def test_a_box_and_its_mask_agree(left, top, width, height):
    left, top, right, bottom = 2 * left, 2 * top, 2 * (left + width), 2 * (top + height)
    thing = np.zeros_like(THING)
    thing[top:bottom, left:right] = True
    for files in ({"a.png": encode_png(thing)}, {"b.csv": f"file,x1,y1,x2,y2\na.jpg,{left},{top},{right},{bottom}"}):
        assert np.array_equal(decode_mask(read(files).masks["cats/a.jpg"]), seen(thing))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.png": encode_png(THING.T)}, "for an image of 80 × 160, but its image is 160 × 80"),
        ({"a.png": encode_png(~THING)}, "the background must be 0"),
        ({"a.png": encode_png(picture(side=64))}, "is a photograph"),
        ({"a.png": b"broken"}, "a.png: it is not a JPEG"),
        ({"z.png": encode_png(THING)}, "No object belongs to an image"),
        ({"a.png": encode_png(THING & False)}, "Every object is empty"),
        ({"notes.doc": "text"}, "No object was found"),
        ({"b.csv": "file,x,y,w,h\na.jpg,0.5,0.4,0.2,0.2"}, "corner or its centre"),
        ({"b.csv": "file,xmin,ymin,xmax,ymax\na.jpg,64,24,32,16"}, "row 2: its box is empty"),
        ({"b.csv": "file,xmin,ymin,xmax,ymax\na.jpg,64,24,,40"}, "row 2: xmax is blank"),
        ({"b.csv": "file,xmin,ymin,xmax,ymax\na.jpg,640,240,960,400"}, "far outside its image"),
        ({"b.csv": "file,label\na.jpg,cat"}, "has no boxes"),
        ({"c.json": "[1]"}, "not in COCO's format"),
        ({"c.json": coco(bbox=[0, 0, float("nan"), 1])}, "nan is not a number"),
        ({"b.csv": "file;x1;y1;x2;y2\na.jpg;1,5;1;9;1.100"}, "y2 has a mark that could group thousands"),
        ({"a.xml": "<annotation>"}, "not in Pascal VOC's format"),
        ({"a.txt": "3 64 24 32 16"}, "row 1: YOLO's format"),
    ],
)
def test_what_is_unclear_names_its_cause(files, message):
    with pytest.raises(InputError, match=message):
        read(files)


def test_a_run_from_release_1_takes_only_masks_of_its_input_size():
    assert read({"a.png": encode_png(seen(THING))}, ImageDetails()).masks
    with pytest.raises(InputError, match="give masks of 20 × 20"):
        read({"c.json": coco()}, ImageDetails())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
def test_an_images_size_is_the_upright_one(kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    data = saved(GREY, kind, exif=exif)
    assert upright_size(data) == decode_image(data).size
