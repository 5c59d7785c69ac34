"""Synthetic DNG files for tests and benchmarks."""

import numpy as np
import tifffile


def save_dng(path, colour, side=64, orientation=1, black=(1000,) * 4):
    """Write a uniform Bayer mosaic of `colour`, where 0 is stored as 1000 and 1 as 5000."""
    red, green, blue = (1000 + 4000 * np.array(colour)).astype(np.uint16)
    mosaic = np.tile([[red, green], [green, blue]], (side // 2, side // 2))
    xyz_to_camera = [3.2406, -1.5372, -0.4986, -0.9689, 1.8758, 0.0415, 0.0557, -0.204, 1.057]
    tags = [
        ("Orientation", "H", 1, orientation),
        ("CFARepeatPatternDim", "H", 2, (2, 2)),
        ("CFAPattern", "B", 4, (0, 1, 1, 2)),
        ("DNGVersion", "B", 4, (1, 4, 0, 0)),
        ("UniqueCameraModel", "s", 0, "Synthetic camera"),
        ("BlackLevelRepeatDim", "H", 2, (2, 2)),
        ("BlackLevel", "H", 4, black),
        ("WhiteLevel", "H", 1, 5000),
        (
            "ColorMatrix1",
            "2i",
            9,
            [n for value in xyz_to_camera for n in (round(value * 10000), 10000)],
        ),
        ("AsShotNeutral", "2I", 3, (1, 2, 1, 1, 4, 5)),
    ]
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags, metadata=None)
    return path
