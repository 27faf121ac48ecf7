"""Finds the keys that a pydantic model would drop in silence, such as a misspelt setting."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches

from pydantic import AliasChoices, AliasPath, BaseModel


def unknown_keys(result: object, data: object, path: str = "") -> Iterator[str]:
    """Describe each key of `data`, at any depth, that no field of `result`, its validated form, has read."""
    if isinstance(result, BaseModel) and isinstance(data, Mapping):
        fields = _fields_by_key(type(result))
        for key, value in data.items():
            if key in fields:
                yield from unknown_keys(getattr(result, fields[key]), value, f"{path}{key}.")
            elif not _takes_any_key(type(result)):
                close = get_close_matches(str(key), fields, n=1)
                yield f"{path}{key}: unknown field" + (f" (did you mean {close[0]}?)" if close else "")
    elif isinstance(result, Mapping) and isinstance(data, Mapping):
        for key in result.keys() & data.keys():
            yield from unknown_keys(result[key], data[key], f"{path}{key}.")
    elif isinstance(result, list | tuple) and isinstance(data, list | tuple):
        for index, pair in enumerate(zip(result, data, strict=False)):
            yield from unknown_keys(*pair, f"{path}{index}.")


def _takes_any_key(model: type[BaseModel]) -> bool:
    """Whether the model says what to do with other keys, or may read them in a validator of its own."""
    validators = model.__pydantic_decorators__.model_validators.values()
    return (
        "extra" in model.model_config
        or model.__pydantic_root_model__
        or model.__pydantic_custom_init__
        or any(validator.info.mode != "after" for validator in validators)
    )


def _fields_by_key(model: type[BaseModel]) -> dict[str, str]:
    by_name = model.model_config.get("populate_by_name") or model.model_config.get("validate_by_name")
    keys = {name: name for name in model.model_fields} if by_name else {}
    for name, field in model.model_fields.items():
        alias = field.validation_alias or field.alias or name
        for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
            keys[str(choice.path[0]) if isinstance(choice, AliasPath) else choice] = name
    return keys
