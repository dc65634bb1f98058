"""Draw the README's picture: python docs/draw_overview.py"""

import json
import sys
from pathlib import Path

import octree_edu as oe

DOCS = Path(__file__).parent
sys.path.insert(0, str(DOCS.parent / "notebooks"))

if __name__ == "__main__":
    from build import render

    chair = oe.shapes.make("chair", seed=1)
    picture = oe.show(
        chair,
        oe.Octree.from_shape(chair, depth=5),
        oe.AdaptiveOctree.from_shape(chair, depth=7),
        chair,
        color=["plain", "plain", None, oe.segment(chair, "chair")],
        titles=["a mesh", "its octree", "plane patches", "parts, from a network"],
        height=260,
        eye=(0.72, -1.1, 0.58),
    )
    figure = json.loads(picture.figure.update_layout(showlegend=False, margin={"b": 0}).to_json())
    (DOCS / "images" / "overview.png").write_bytes(next(iter(render([figure]))))
