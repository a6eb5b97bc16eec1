"""Where Python can keep a value. Each maker gives one function to get it and one to put it."""

import collections
import dataclasses
import functools
import operator
import types


def in_closure(value):
    def put(new):
        nonlocal value
        value = new

    return lambda: value, put


def in_global(value):
    variables = {"value": value}
    return eval("lambda: value", variables), lambda new: variables.update(value=new)


def in_module(value):
    module = types.ModuleType("settings")
    module.value = value
    return lambda: module.value, lambda new: setattr(module, "value", new)


def in_dict(value):
    table = {"value": value}
    return lambda: table["value"], lambda new: table.update(value=new)


def in_new_key(value):
    overrides = {}
    return lambda: overrides.get("value", value), lambda new: overrides.update(value=new)


def in_dict_order(value):
    table = collections.OrderedDict({id(value): value})

    def put(new):
        table[id(new)] = new
        table.move_to_end(id(new), last=False)

    return lambda: next(iter(table.values())), put


def in_list(value):
    items = [value]
    return lambda: items[-1], items.append


def in_list_in_tuple(value):
    nested = (0, [value])
    return lambda: nested[1][0], functools.partial(operator.setitem, nested[1], 0)


def in_deque(value):
    window = collections.deque([value], maxlen=1)
    return lambda: window[0], window.append


def in_set(value):
    members = {value}

    def put(new):
        members.clear()
        members.add(new)

    return lambda: min(members), put


def in_attribute(value):
    owner = types.SimpleNamespace(value=value)
    return lambda: owner.value, lambda new: setattr(owner, "value", new)


def in_computed_attribute(value):
    owner, name = types.SimpleNamespace(layer0=value), "layer{}"
    return lambda: getattr(owner, name.format(0)), lambda new: setattr(owner, "layer0", new)


def in_slot(value):
    owner = dataclasses.make_dataclass("Slotted", ["value"], slots=True)(value)
    return lambda: owner.value, lambda new: setattr(owner, "value", new)


def in_base_class(value):
    base = type("Base", (), {"held": [value]})
    owner = type("Derived", (base,), {})()
    return lambda: owner.held[0], lambda new: setattr(base, "held", [new])


def in_shadowing_attribute(value):
    owner = type("Defaults", (), {"held": [value]})()
    return lambda: owner.held[0], lambda new: setattr(owner, "held", [new])


def in_class_of_instance(value):
    def make_class(held):
        return type("Mode", (), {"get": lambda self: held})

    owner = make_class(value)()
    return lambda: owner.get(), lambda new: setattr(owner, "__class__", make_class(new))


def in_property(value):
    class Owner:
        @property
        def value(self):
            return self._value

    owner = Owner()
    owner._value = value
    return lambda: owner.value, lambda new: setattr(owner, "_value", new)


def in_getattr(value):
    class Registry:
        def __getattr__(self, name):
            return self.entries[name]

    owner = Registry()
    owner.entries = {"value": value}
    return lambda: owner.value, lambda new: owner.entries.update(value=new)


def in_special_method(value):
    class Table:
        def __getitem__(self, index):
            return self.rows[index]

    owner = Table()
    owner.rows = (value,)
    return lambda: owner[0], lambda new: setattr(owner, "rows", (new,))


def in_default(value):
    def get(held=value):
        return held

    return get, lambda new: setattr(get, "__defaults__", (new,))


def in_keyword_default(value):
    def get(*, held=value):
        return held

    return get, lambda new: get.__kwdefaults__.update(held=new)


def in_partial(value):
    get = functools.partial(lambda held: held, held=value)
    return get, lambda new: get.keywords.update(held=new)


def in_function_attribute(value):
    def get():
        return get.held

    get.held = value
    return get, lambda new: setattr(get, "held", new)


HOLDERS = [maker for name, maker in list(globals().items()) if name.startswith("in_")]
