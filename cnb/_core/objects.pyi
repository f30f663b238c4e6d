from collections.abc import Callable
from typing import Any

from cnb.arrays import Array, Codes, Floats

def code_objects(
    objects: Array | list[Any], start: int, plain: Callable[[Any, int], Any], codes: Codes
) -> list[Any]: ...
def objects_to_floats(objects: Array, number: Callable[[Any, int], float]) -> Floats: ...
def one_of_each_type(objects: Array) -> list[Any]: ...
