"""From points to a batch of trees, with mean normals and every level's 27 neighbors, beside ocnn."""

from common import clouds, our_tree, race, store
from peers import ocnn_tree


def measure(depth: int, count: int) -> dict[str, float]:
    shapes = clouds(depth, count)

    def ours() -> object:
        tree = our_tree(shapes, depth)
        return tree.features("normal"), [level.neighbors for level in tree.levels]

    ms = race({"ours": ours, "ocnn": lambda: ocnn_tree(shapes, depth)})
    size = {"depth": depth, "shapes": count, "points": sum(map(len, shapes))}
    return size | ms | {"speed-up": round(ms["ocnn"] / ms["ours"], 1)}


if __name__ == "__main__":
    rows = [measure(*case) for case in ((5, 8), (6, 8), (7, 8), (8, 2))]
    store("tree", rows, ["ocnn"], data="built-in shapes", unit="ms")
