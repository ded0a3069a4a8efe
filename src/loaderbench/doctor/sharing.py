"""This module writes the code that shares a Dataset's container, so that no worker copies it."""

from loaderbench.doctor import names


def shared_in_place_of(name: str, kind: str) -> str:
    held, heading = names.expression(name), f"# In {names.scope(name)}, once it is filled:"
    if kind == "DataFrame":
        in_arrow = f"pyarrow.Table.from_pandas({held}).to_pandas(types_mapper=pandas.ArrowDtype)"
        return f"import pandas, pyarrow\n{heading}\n{held} = {in_arrow}"
    if kind == "Series":
        return f'{heading}\n{held} = {held}.convert_dtypes(dtype_backend="pyarrow")'
    if kind == "dict":
        return (
            f"from loaderbench.kit import SharedDict\n{heading}\n"
            f"{held} = SharedDict({held})  # read-only"
        )
    if kind in ("set", "frozenset"):
        return (
            f"from loaderbench.kit import SharedDict\n{heading}\n"
            f"{held} = SharedDict(dict.fromkeys({held}))  # for `in`, `len` and loops"
        )
    return (
        f"from loaderbench.kit import SharedList\n{heading}\n"
        f"{held} = SharedList({held})  # read-only. Drop every other reference to the original."
    )
