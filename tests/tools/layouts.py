"""Small folders in the layouts in which the public sets are published."""

import json
from pathlib import Path

import numpy as np
import pydicom
from PIL import Image

WIDTH, HEIGHT = 96, 64


def picture(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new('RGB', (WIDTH, HEIGHT)).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def coco_like(root, names, images, lvis=False):
    """``images`` maps a path such as 'val2017/1.jpg' to its number of boxes of each class.

    A negative number is one crowd in COCO, and a class that is not exhaustively boxed in LVIS.
    """
    ids = {name: 2 * index + 1 for index, name in enumerate(names)}
    data = dict(images=[], annotations=[], categories=[dict(id=ids[n], name=n) for n in names])
    for id, (file, counts) in enumerate(images.items(), 1):
        picture(root / file)
        image = dict(id=id, width=WIDTH, height=HEIGHT)
        image['coco_url'] = f'http://images.cocodataset.org/{file}'
        if lvis:
            image['not_exhaustive_category_ids'] = [ids[n] for n in counts if counts[n] < 0]
        else:
            image['file_name'] = Path(file).name
        data['images'].append(image)
        data['annotations'] += [
            dict(image_id=id, category_id=ids[name], bbox=[2 * i, 5, 20, 20])
            | dict(segmentation=[[0, 0, 1, 0, 1, 1]], iscrowd=int(count < 0 and not lvis))
            for name, count in counts.items()
            for i in range(abs(count))
        ]
    return json.dumps(data)


def coco(root, train, val):
    names = list(dict.fromkeys(name for counts in train + val for name in counts))
    for split, images in (('train2017', train), ('val2017', val)):
        files = {f'{split}/{split[0]}{i}.jpg': counts for i, counts in enumerate(images)}
        write(root / f'annotations/instances_{split}.json', coco_like(root, names, files))


def voc_file(path, objects):
    """Each object is (class, xmin, ymin, xmax, ymax, difficult), and has a part."""
    template = (
        '<object><name>{}</name><part><name>head</name></part><bndbox><xmin>{}</xmin>'
        '<ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox><difficult>{}</difficult></object>'
    )
    write(
        path,
        f'<annotation><filename>{path.stem}.jpg</filename>'
        f'<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>'
        f'{"".join(template.format(*each) for each in objects)}</annotation>',
    )


def voc(root):
    root /= 'VOCdevkit/VOC2007'
    for stem in '123':
        picture(root / f'JPEGImages/{stem}.jpg')
        objects = [('dog', 1, 1, 40, 64, 0), ('cat', 51, 11, 90, 40, 1)]
        voc_file(root / f'Annotations/{stem}.xml', objects)
    write(root / 'ImageSets/Main/trainval.txt', '1\n3\n')
    write(root / 'ImageSets/Main/test.txt', '2\n')


def scan(path, interpretation='MONOCHROME2'):
    """12 bits, at twice the size of the other images. The left half has the higher values."""
    pixels = np.full((2 * HEIGHT, 2 * WIDTH), 100, np.uint16)
    pixels[:, :WIDTH] = 4000
    dataset = pydicom.Dataset()
    dataset.SOPClassUID = pydicom.uid.ComputedRadiographyImageStorage
    dataset.set_pixel_data(pixels, interpretation, 12)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def kaggle_vindr(root):
    rows = ['image_id,class_name,class_id,rad_id,x_min,y_min,x_max,y_max']
    for name in 'abcdef':
        scan(root / f'train/{name}.dicom')
        rows += [
            f'{name},Cardiomegaly,3,R1,20.0,10.0,100.0,90.0',
            f'{name},Cardiomegaly,3,R2,22.0,12.0,100.0,90.0',
            f'{name},No finding,14,R3,,,,',
        ]
    write(root / 'train.csv', '\n'.join(rows))


def physionet_vindr(root):
    for file in ('train/b', 'test/c'):
        scan(root / f'{file}.dicom')
    scan(root / 'train/a.dicom', 'MONOCHROME1')
    write(
        root / 'annotations/annotations_train.csv',
        'image_id,rad_id,class_name,x_min,y_min,x_max,y_max\n'
        'a,R1,ILD,20,10,100,90\na,R2,ILD,22,12,100,90\na,R3,Rib fracture,1,1,9,9\n'
        'b,R1,No finding,,,,\nb,R2,No finding,,,,\n',
    )
    write(
        root / 'annotations/annotations_test.csv',
        'image_id,class_name,x_min,y_min,x_max,y_max\nc,ILD,20,10,100,90\n',
    )
