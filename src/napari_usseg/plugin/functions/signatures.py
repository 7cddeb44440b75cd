"""Give a function that takes `**options` the parameters of the dataclass that they fill."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

Function = TypeVar("Function", bound=Callable[..., Any])


def with_options(settings: type) -> Callable[[Function], Function]:
    """Put the fields of `settings` in place of `**options`, in the signature and the docstring.

    `help`, the console's completion and magicgui then see each option with its type, range, default
    and description. The function's docstring must end with its "Parameters" section.
    """

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        *own, _ = signature.parameters.values()
        fields = inspect.signature(settings).parameters.values()
        options = [field.replace(kind=field.KEYWORD_ONLY) for field in fields]
        function.__signature__ = signature.replace(parameters=own + options)
        attributes = (inspect.getdoc(settings) or "").partition("----------")[2]
        function.__doc__ = (inspect.getdoc(function) or "") + attributes
        return function

    return decorate
