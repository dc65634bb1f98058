# %% [markdown]
# **How this works.** Replace each `raise NotImplementedError` by your code, and keep the functions' names and
# arguments. The check under a question says what is wrong, and draws what your code did.
#
# - **Code, 60 points.** Use torch or numpy, and helpers of your own, but call nothing of `octree_edu` from
#   inside these functions, not even to draw. Loops are allowed, though you will learn more without them.
# - **Experiment, 25 points.** Here the whole library is yours.
# - **Explanation, 15 points.** A person reads it. A short paragraph for each part is enough.
#
# A function earns all of its points or none. It is marked where its check stands, by that check on other
# random inputs. So try a few yourself: `checks.check_name(name, seed=1)`. Speed earns nothing, but the grader
# gives up on a check, or on any one statement of your notebook, after a minute.
#
# Before you hand in this `.ipynb` file, restart the kernel, run all cells, and save.

# %%
# On Colab, first upload the course's wheel in the Files pane. Elsewhere this cell does nothing.
import sys

if "google.colab" in sys.modules:
    from IPython import get_ipython

    get_ipython().run_line_magic("pip", "install --quiet octree_edu-*.whl")
