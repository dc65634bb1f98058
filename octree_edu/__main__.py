"""``python -m octree_edu`` is ``octree-edu``. torchrun starts it as ``-m octree_edu``."""

from .cli import main

raise SystemExit(main())
