"""Tables as people save them give the clean file's points, or a message that names the cause."""

import numpy as np
import pandas
import pytest

import octree_edu as oe
from octree_edu.geometry import table, text

POINTS = np.array([[1234.5, -0.25, 10.125], [2.75, 1500.5, -3.5], [-0.125, 3.25, 0.5], [7.5, -2.25, 6.0]])
NORMALS = np.array([[0, 0.6, 0.8], [1, 0, 0], [0, -1, 0], [-0.8, 0, 0.6]])
LABELS = [1, 0, 2, 1]


def rows(pattern="{x} {y} {z}", end="\n"):
    return "".join(
        pattern.format(x=x, y=y, z=z, nx=nx, ny=ny, nz=nz, i=i + 1, label=LABELS[i]) + end
        for i, (x, y, z, nx, ny, nz) in enumerate(np.hstack([POINTS, NORMALS]).tolist())
    )


@pytest.fixture
def load(tmp_path):
    def write_and_load(content, suffix=".csv", **options):
        path = tmp_path / f"Stühle 椅子{suffix}"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return oe.load(path, **options)

    return write_and_load


CSV = rows("{x},{y},{z}")
SAME = {
    "spaces": rows(),
    "aligned": rows("  {x:10} {y:10} {z:10}  "),
    "tabs": rows("{x}\t{y}\t{z}"),
    "comma and space": rows("{x}, {y}, {z}"),
    "bars": rows("{x}|{y}|{z}"),
    "trailing separator": rows("{x},{y},{z},"),
    "leading empty column": rows(";{x};{y};{z}"),
    "quoted": rows('"{x}","{y}","{z}"'),
    "windows": "\ufeff" + rows(end="\r\n") + "\x1a",
    "old mac": rows(end="\r"),
    "no last line end": CSV.strip(),
    "exponents": rows("{x:+E} {y:e} {z:e}"),
    "typeset minus": CSV.replace("-", "\N{MINUS SIGN}"),
    "decimal commas": rows("{x};{y};{z}").replace(".", ","),
    "decimal commas and spaces": rows().replace(".", ","),
    "quoted decimal commas": rows('"{x}"|"{y}"|"{z}"').replace(".", ",").replace("|", ","),
    "thousands": rows('"{x:,}","{y:,}","{z:,}"'),
    "titles": "Scan 3 of 12\n\nsep=,\nX,Y,Z\nmm,mm,mm\n" + CSV,
    "title that starts with a number": "2024 survey\n" + rows(),
    "title in another encoding": "Größe in µm\n".encode("cp1252") + CSV.encode(),
    "empty rows": "\n" + rows("{x},{y},{z}", end="\n,,\n\n"),
    "comments": "# 1 2 3\n#####\n" + rows("{x} {y} {z} # seen", end="\n// 4 5 6\n  % 7 8 9\n#TODO check\n"),
    "commented row with a name": "id,x,y,z\n" + rows("p{i},{x},{y},{z}") + "#p5,1,2,3\n",
    "stray quotes in names": "id,x,y,z\n" + rows('p{i} 5",{x},{y},{z}'),
    "header in a comment": "//Z Y X\n" + rows("{z} {y} {x}"),
    "units in the header": "Point ID,X (mm),Y [mm],pos_z\n" + rows("{i},{x},{y},{z}"),
    "survey names": "Northing,Easting,Elevation,Code\n" + rows("{y},{x},{z},kerb"),
    "height beside z": "x,y,height,z\n" + rows("{x},{y},9,{z}"),
    "pandas index": ",x,y,z\n" + rows("{i},{x},{y},{z}"),
    "names without a header": rows("P{i},{x},{y},{z}"),
    "names with a number sign": rows("Tree #{i},{x},{y},{z}"),
    "text labels": "x,y,z,label\n" + rows("{x},{y},{z},leg"),
    "colours": rows("{x} {y} {z} 0.2 0.3 0.4"),
    "joined with headers": rows("x,y,z\n{x},{y},{z}"),
    "joined with counts": rows("1\n{x} {y} {z}"),
    "count in a spreadsheet": "4,,\n" + CSV,
    "sentence as long as a row": "Scan of the chair\n" + rows("{x} {y} {z} 0.5"),
    "title as long as a row": "# chair point cloud data\n" + rows("{x} {y} {z} 0.5"),
    "gaps in an extra column": "".join(
        f"{row},{extra}\n" for row, extra in zip(CSV.split(), ["0.5", "nan", "", "7"], strict=True)
    ),
    "CloudCompare": "//X Y Z R G B Scalar_field Coord._X\n4\n"
    + rows("{x:.8f} {y:.8f} {z:.8f} 255 0 0 nan 9"),
    "CloudCompare, a name with a space": "//X Y Z Scalar field\n" + rows("{x} {y} {z} 0.5"),
    "Leica PTS": "4\r\n" + rows("{x} {y} {z} -1204 118 97 64", end="\r\n"),
    "ParaView": '"Point ID","Points_0","Points_1","Points_2","Points_Magnitude"\n'
    + rows("{i},{x},{y},{z},9"),
    "German Excel": "Nr;Hochwert;Rechtswert;Höhe\r\n"
    + rows("{i};{y:_};{x:_};{z}", end="\r\n").replace(".", ",").replace("_", "."),
    "French Excel": rows("{x:_};{y:_};{z}").replace(".", ",").replace("_", "\N{NARROW NO-BREAK SPACE}"),
    "French Excel, tabs": rows("{x:_}\t{y:_}\t{z}").replace(".", ",").replace("_", "\N{NO-BREAK SPACE}"),
    "Swiss Excel": rows("{x:_};{y:_};{z}").replace("_", "’"),
    "pandas without names": pandas.DataFrame(POINTS).to_csv(),
    "pandas, saved twice": pandas.DataFrame(POINTS, columns=[*"xyz"])
    .reset_index(names="Unnamed: 0")
    .to_csv(),
    "MATLAB save -ascii": rows("{x:16.7e}{y:16.7e}{z:16.7e}"),
    "MATLAB writetable": "Var1,Var2,Var3\n" + CSV,
    "Octave": "# Created by Octave\n# name: P\n# type: matrix\n# rows: 4\n# columns: 3\n"
    + rows(" {x} {y} {z}"),
    "R": '"","x","y","z"\n' + rows('"{i}",{x},{y},{z}'),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_points(load, name):
    cloud = load(SAME[name])
    assert np.array_equal(cloud.points, POINTS) and cloud.normals is None and cloud.labels is None


@pytest.mark.parametrize(
    "text",
    [
        rows("{x} {y} {z} {nx} {ny} {nz}"),
        rows("{x} {y} {z} 200 180 40 {nx} {ny} {nz}"),
        rows("{x:f} {y:f} {z:f} {nx:f} {ny:f} {nz:f} "),  # MeshLab
        "//X,Y,Z,Scalar field,Nx,Ny,Nz\n" + rows("{x},{y},{z},nan,{nx},{ny},{nz}"),  # CloudCompare
        "Normal X;Normal Y;Normal Z;X;Y;Z\n" + rows("{nx};{ny};{nz};{x};{y};{z}"),
        "Normals:0,Normals:1,Normals:2,Points:0,Points:1,Points:2\n" + rows("{nx},{ny},{nz},{x},{y},{z}"),
    ],
)
def test_normals_are_found(load, text):
    cloud = load(text)
    assert np.array_equal(cloud.points, POINTS) and np.allclose(cloud.normals, NORMALS)


def test_labels_and_two_dimensions(load):
    cloud = load("Label,X,Y\n" + rows("{label},{x},{y}"))
    assert np.array_equal(cloud.points, POINTS[:, :2]) and cloud.labels.tolist() == LABELS
    assert load(rows("{x} {y}")).dim == 2


REFUSED = {
    "empty": ("", "is empty"),
    "header only": ("x,y,z\n", "No points"),
    "utf-16": (CSV.encode("utf-16"), "UTF-8"),
    "cut in a row": (CSV + "1.5,2.5", "Line 5 has 2 values"),
    "cut after a row": ("9\n" + rows(), "announces 9 points and holds 4"),
    "long row": (CSV + "1,2,3,4\n", "Line 5 has 4 values"),
    "empty cell": (CSV + "1.5,,2.5\n", "Line 5: ''"),
    "damaged first row": ("n/a,1.5,2.5\n" + CSV, "Line 1: 'n/a'"),
    "one number in the first row": ("1.5,,\n" + CSV, "Line 1: ''"),
    "spreadsheet error first": ("#DIV/0!,1.5,2.5\n" + CSV, "Line 1: '#DIV/0!'"),
    "spreadsheet error later": (rows() + "#N/A 1.5 2.5\n", "Line 5: '#N/A'"),
    "narrow column": (CSV + "#####,1.5,2.5\n", "Line 5: '#####'"),
    "total": ("name,x,y,z\n" + rows("p{i},{x},{y},{z}") + "Total,1,2,3\n", "Line 6.*summary"),
    "mixed marks": (rows("{x};{y};{z}") + "1,5;2;3\n", "Line 5: '1,5'.*decimal mark"),
    "commas for both": ("-0,5,1,25,3,05\n1,5,2,5,3,5\n", "commas both"),
    "thousand or one": ("1,234;2,345;3,456\n", "decimal="),
    "numbered": (rows("{i} {x} {y} {z}"), "may number the points"),
    "numbered out of order": ("17 0.5 0.5 0.5\n" + rows("{i} {x} {y} {z}"), "may number the points"),
    "numbered columns": ("0,1,2\n" + CSV, "may number the columns"),
    "unknown names": ("time,u,v,w\n" + rows("0.5,{x},{y},{z}"), "does not name x and y"),
    "unknown third name": ("x,y,depth\n" + CSV, "may be z"),
    "header too short": ("x,y,z\n" + rows("{i},{x},{y},{z}"), "names 3 columns"),
    "unknown names, spaces": ("time u v w\n" + rows("0.5 {x} {y} {z}"), "does not name x and y"),
    "unknown names in a comment": ("# t [s] u v w\n4\n" + rows("0.5 {x} {y} {z}"), "does not name x and y"),
    "a name with a space": ("GPS time X Y Z\n" + rows("0.5 {x} {y} {z}"), "names 5 columns"),
    "a name with a space, and a code": ("Point ID X Y Z Code\n" + rows("{i} {x} {y} {z} 7"), "names 6 col"),
    "empty third column": (rows("{x},{y},"), "Column 3 may be a coordinate"),
    "z on few rows": ("1.5;2.5;\n" * 5 + rows("{x};{y};{z}"), "Column 3 may be a coordinate"),
    "no z before an intensity": (rows("{x},{y},NULL,0.5"), "Column 3 may be a coordinate"),
    "x with a unit": (rows("{x} mm;{y};{z};0.5"), "Column 1 may be a coordinate"),
    "numbered in 2D": (rows("{i} {x} {y}"), "may number the points"),
    "thousand or one, with points": ("1.234;567;12\n890;2.345;3\n", "decimal="),
    "MATLAB's 3 by P": (("0.5," * 49 + "0.5\n") * 3, "transposed"),
    "grid of heights": ("ncols 4\nnrows 4\ncellsize 1\n" + rows("{x} {y} {z} 0.5"), "grid of heights"),
    "twice": ("x,y,z,x\n" + rows("{x},{y},{z},1"), "twice"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_faults_and_doubts_are_named(load, name):
    content, message = REFUSED[name]
    with pytest.raises(ValueError, match=f"椅子.csv: .*{message}"):
        load(content)


def test_options_settle_doubts(load):
    assert load("1,234;2,345;3,456\n", decimal=",").points.tolist() == [[1.234, 2.345, 3.456]]
    assert load("1,234;2,345;3,456\n", decimal=".").points.tolist() == [[1234, 2345, 3456]]
    cloud = load(rows("{i} {z} {y} {x} {label}"), columns="id z y x label")
    assert np.array_equal(cloud.points, POINTS) and cloud.labels.tolist() == LABELS
    with pytest.raises(ValueError, match="names 2 columns, but the file has 3"):
        load(CSV, columns="x y")


def test_pandas_numbers_for_columns_are_never_a_point(load):
    frame = pandas.DataFrame(np.hstack([POINTS, NORMALS]))
    for cloud in (load(frame.to_csv()), load(frame.to_csv(), columns="id x y z nx ny nz")):
        assert np.array_equal(cloud.points, POINTS) and np.allclose(cloud.normals, NORMALS)
    with pytest.raises(ValueError, match="may number the columns"):
        load(frame.to_csv(index=False), columns="x y z nx ny nz")
    assert len(load("x,y,z\n0,1,2\n" + CSV)) == 5


def test_a_suffix_says_what_follows_the_coordinates(load):
    assert load(rows("{x} {y} {z} 1 0 0"), ".xyzrgb").normals is None
    assert load(rows("{x} {y} {z} 0 0 6.28"), ".xyzn").normals.tolist() == [[0, 0, 1]] * 4


def test_a_ply_field_named_like_a_coordinate_does_not_replace_it(load):
    names = ["x", "y", "z", "scalar_Height", "scalar_Coord._X", "scalar_label"]
    header = "ply\nformat ascii 1.0\nelement vertex 4\n" + "".join(f"property float {n}\n" for n in names)
    content = header + "element face 0\nproperty list uchar int vertex_indices\nend_header\n"
    content += rows("{x} {y} {z} 8 9 {label} ")
    for end in ("\n", "\r\n", "\r"):
        cloud = load(content.replace("\n", end), ".ply")
        assert np.array_equal(cloud.points, POINTS) and cloud.labels.tolist() == LABELS
    with pytest.raises(ValueError, match="more rows than its header"):
        load(content.replace("vertex 4", "vertex 3"), ".ply")


def test_blocks_and_batches_join_up_and_keep_line_numbers(load, monkeypatch):
    monkeypatch.setattr(table, "BLOCK", 64)
    monkeypatch.setattr(text, "BATCH", 7)
    content = "x,y,z\n" + (CSV + "\n# note\n" + "\n" * 150) * 3
    assert np.array_equal(load(content).points, np.tile(POINTS, (3, 1)))
    with pytest.raises(ValueError, match="Line 470: 'x'"):
        load(content + "1,x,3\n")
    assert np.array_equal(load(rows("v {x} {y} {z}") * 5, ".obj").points, np.tile(POINTS, (5, 1)))
    with pytest.raises(ValueError, match="Vertex 21 "):
        load(rows("v {x} {y} {z}") * 5 + "v 1 x 3\n", ".obj")


@pytest.mark.parametrize("separator", [" ", "  ", "\t", ",", ";"])
def test_large_files_keep_every_digit_and_every_check(load, separator):
    points = np.random.default_rng(0).normal(size=(1000, 3)) * [1e-9, 1, 1e7]
    content = "".join(separator.join(map(repr, row)) + "\n" for row in points.tolist())
    assert np.array_equal(text.quick_numbers(content, 1, separator.strip(" ") or None), points)
    assert np.array_equal(load(content).points, points)
    for row in ("1 2", "1 2 3 4", "1 2 3e", "1 2 3-4", "1 2 -", "1 2 .", "1 2 3.4.5", "1 2 1e999"):
        with pytest.raises(ValueError, match="Line 1001"):
            load(content + row.replace(" ", separator) + "\n" + content)


def test_rows_far_below_the_first_still_count(load):
    assert load("1;2;3\n" * 500 + "1,5;2;3\n").points[-1, 0] == 1.5
    with pytest.raises(ValueError, match="Line 501"):
        load("1;2;3\n" * 500 + "1;x;3\n")


def test_numpy_arrays(tmp_path):
    path = tmp_path / "points.npy"
    np.save(path, np.hstack([POINTS, NORMALS]).astype(">f8"))
    assert np.array_equal(oe.load(path).points, POINTS) and np.allclose(oe.load(path).normals, NORMALS)
    for array, message in [(np.zeros((3, 50)), "transposed"), (np.array([{}]), "no plain array")]:
        np.save(path, array)
        with pytest.raises(ValueError, match=message):
            oe.load(path)


@pytest.mark.parametrize("kind", ["ascii", "binary"])
def test_pcd_leaves_out_pixels_without_a_return(load, kind):
    values = np.vstack([np.hstack([POINTS, NORMALS]), np.full(6, np.nan)]).astype("<f4")
    header = (
        f"FIELDS x y z normal_x normal_y normal_z\nSIZE{' 4' * 6}\nTYPE{' F' * 6}\nPOINTS 5\nDATA {kind}\n"
    )
    body = "\n".join(" ".join(map(str, row)) for row in values).encode()
    content = header.encode() + (body if kind == "ascii" else values.tobytes())
    cloud = load(content, ".pcd")
    assert np.array_equal(cloud.points, POINTS) and np.allclose(cloud.normals, NORMALS)
    with pytest.raises(ValueError, match="cut short"):
        load(content[:-30], ".pcd")
