// Compares Python state with snapshots of it, before each call of a compiled
// function. `infini.ops._guards` takes the snapshots.
#include <pybind11/numpy.h>

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "python/binding/bindings.h"

namespace infini::ops::python {
namespace {

// Identical, or numbers, strings or tuples that only `is` could tell apart.
// Null stands for an absent value.
bool IsSame(PyObject* a, PyObject* b) {
  if (a == b) return true;
  if (a == nullptr || b == nullptr || Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_CheckExact(a)) {
    return std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<std::uint64_t>(PyFloat_AS_DOUBLE(b));
  }
  if (PyTuple_CheckExact(a)) {
    PyObject** first = PySequence_Fast_ITEMS(a);
    return PyTuple_GET_SIZE(a) == PyTuple_GET_SIZE(b) &&
           std::equal(first, first + PyTuple_GET_SIZE(a),
                      PySequence_Fast_ITEMS(b), IsSame);
  }
  return (PyLong_CheckExact(a) || PyUnicode_CheckExact(a)) &&
         PyObject_RichCompareBool(a, b, Py_EQ) == 1;
}

// A dict's keys and values, in order. A null value is not compared.
class Entries {
 public:
  void Add(py::handle key, PyObject* value) {
    entries_.emplace_back(key.ptr(), value);
  }

  bool AreThoseOf(PyObject* dict) {
#if PY_VERSION_HEX < 0x030C0000
    // Each change to any dict gives it a new version. Python 3.12 retires that.
    const auto version = reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
    if (version == version_) return true;
    if (!Compare(dict)) return false;
    version_ = version;
    return true;
#else
    return Compare(dict);
#endif
  }

 private:
  bool Compare(PyObject* dict) const {
    if (std::cmp_not_equal(PyDict_GET_SIZE(dict), entries_.size()))
      return false;
    Py_ssize_t position = 0;
    for (const auto& [expected_key, expected] : entries_) {
      PyObject* key = nullptr;
      PyObject* value = nullptr;
      PyDict_Next(dict, &position, &key, &value);
      if (!IsSame(key, expected_key) ||
          (expected != nullptr && !IsSame(value, expected)))
        return false;
    }
    return true;
  }

  std::vector<std::pair<PyObject*, PyObject*>> entries_;
  [[maybe_unused]] std::optional<std::uint64_t> version_;
};

struct DictGuard {
  PyObject* dict;
  Entries entries;

  bool Holds() { return entries.AreThoseOf(dict); }
};

struct ItemGuard {
  PyObject* dict;
  PyObject* key;
  PyObject* value;

  bool Holds() const {
    return IsSame(PyDict_GetItemWithError(dict, key), value);
  }
};

struct ListGuard {
  PyObject* list;
  PyObject* items;  // A tuple.

  bool Holds() const {
    const auto size = PyTuple_GET_SIZE(items);
    PyObject** expected = PySequence_Fast_ITEMS(items);
    return PyList_GET_SIZE(list) == size &&
           std::equal(expected, expected + size, PySequence_Fast_ITEMS(list),
                      IsSame);
  }
};

// A set, a deque, or the order of an OrderedDict, as `base` iterates over it.
struct IterableGuard {
  PyTypeObject* base;
  PyObject* iterable;
  PyObject* items;  // A tuple.

  bool Holds() const {
    const auto iterator =
        py::reinterpret_steal<py::object>(base->tp_iter(iterable));
    if (!iterator) throw py::error_already_set();
    const auto next_is = [&](PyObject* expected) {
      const auto item =
          py::reinterpret_steal<py::object>(PyIter_Next(iterator.ptr()));
      if (!item && PyErr_Occurred() != nullptr) throw py::error_already_set();
      return IsSame(item.ptr(), expected);
    };
    PyObject** first = PySequence_Fast_ITEMS(items);
    return std::all_of(first, first + PyTuple_GET_SIZE(items), next_is) &&
           next_is(nullptr);
  }
};

// What a native descriptor reads: a slot, a cell, a function's code.
struct FieldGuard {
  PyObject* owner;
  PyObject* descriptor;
  PyObject* value;

  bool Holds() const {
    const auto now = py::reinterpret_steal<py::object>(
        Py_TYPE(descriptor)->tp_descr_get(descriptor, owner, nullptr));
    if (!now) PyErr_Clear();
    return IsSame(now.ptr(), value);
  }
};

// An object's class, and those of its attributes that have one of `names`.
struct AttributesGuard {
  PyObject* owner;
  PyObject* type;
  PyObject* names;   // A set, or None for all.
  PyObject* values;  // A dict of the named attributes that it has.
  // Its whole dict when it last held. To walk that is faster than look-ups.
  Entries entries;
  py::object keys;

  bool Holds() {
    if (reinterpret_cast<PyObject*>(Py_TYPE(owner)) != type) return false;
    const auto dict = PyType_Check(owner)
                          ? py::reinterpret_borrow<py::object>(
                                reinterpret_cast<PyTypeObject*>(owner)->tp_dict)
                          : py::reinterpret_steal<py::object>(
                                PyObject_GenericGetDict(owner, nullptr));
    if (!dict) throw py::error_already_set();
    return (keys && entries.AreThoseOf(dict.ptr())) || HoldsByName(dict);
  }

  bool HoldsByName(const py::dict& dict) {
    Entries found;
    py::object found_keys =
        py::reinterpret_steal<py::object>(PyDict_Keys(dict.ptr()));
    if (!found_keys) throw py::error_already_set();
    Py_ssize_t named = 0;
    for (const auto& [key, value] : dict) {
      PyObject* expected = nullptr;
      if (names == Py_None || PySet_Contains(names, key.ptr()) == 1) {
        expected = PyDict_GetItemWithError(values, key.ptr());
        if (!IsSame(value.ptr(), expected)) return false;
        ++named;
      }
      found.Add(key, expected);
    }
    if (named != PyDict_GET_SIZE(values)) return false;
    entries = std::move(found);
    keys = std::move(found_keys);
    return true;
  }
};

// Where a NumPy array lies and how. All of that can be changed in place.
class ArrayGuard {
 public:
  explicit ArrayGuard(const py::array& array)
      : array_(py::detail::array_proxy(array.ptr())),
        data_(array_->data),
        dtype_(array.dtype()),
        writable_(array.writeable()),
        shape_(array.shape(), array.shape() + array.ndim()),
        strides_(array.strides(), array.strides() + array.ndim()) {}

  bool Holds() const {
    constexpr int kWritable = py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
    return array_->data == data_ && array_->descr == dtype_.ptr() &&
           ((array_->flags & kWritable) != 0) == writable_ &&
           std::cmp_equal(array_->nd, shape_.size()) &&
           std::equal(shape_.begin(), shape_.end(), array_->dimensions) &&
           std::equal(strides_.begin(), strides_.end(), array_->strides);
  }

 private:
  const py::detail::PyArray_Proxy* array_;
  const char* data_;
  py::object dtype_;
  bool writable_;
  std::vector<py::ssize_t> shape_;
  std::vector<py::ssize_t> strides_;
};

// Each guard has a label, which says what it is on.
class Guards {
 public:
  explicit Guards(py::handle absent) : absent_(Keep(absent)) {}

  // `items` has its keys and values in turn.
  void AddDict(py::handle label, const py::dict& dict, const py::tuple& items) {
    Entries entries;
    for (std::size_t i = 0; i + 1 < items.size(); i += 2)
      entries.Add(items[i].ptr(), items[i + 1].ptr());
    Keep(items);
    Add(label, DictGuard{Keep(dict), std::move(entries)});
  }
  void AddItem(const py::dict& dict, py::handle key, py::handle value) {
    Add(key, ItemGuard{Keep(dict), Keep(key), KeepUnlessAbsent(value)});
  }
  void AddList(py::handle label, const py::list& list, const py::tuple& items) {
    Add(label, ListGuard{Keep(list), Keep(items)});
  }
  void AddIterable(py::handle label, const py::type& base, py::handle iterable,
                   const py::tuple& items) {
    Add(label, IterableGuard{reinterpret_cast<PyTypeObject*>(Keep(base)),
                             Keep(iterable), Keep(items)});
  }
  void AddField(py::handle label, py::handle owner, py::handle descriptor,
                py::handle value) {
    Add(label,
        FieldGuard{Keep(owner), Keep(descriptor), KeepUnlessAbsent(value)});
  }
  void AddAttributes(py::handle label, py::handle owner, py::handle type,
                     py::handle names, const py::dict& values) {
    Add(label, AttributesGuard{Keep(owner), Keep(type), Keep(names),
                               Keep(values), Entries(), py::object()});
  }
  void AddArray(py::handle label, const py::array& array) {
    Keep(array);
    Add(label, ArrayGuard(array));
  }

  // The label of a guard that fails, or None.
  py::handle FindFailure() {
    PyObject* failed = Py_None;
    const auto all_hold = [&](auto& guards) {
      for (auto& [guard, label] : guards) {
        if (guard.Holds()) continue;
        failed = label;
        return false;
      }
      return true;
    };
    std::apply([&](auto&... kinds) { (all_hold(kinds) && ...); }, guards_);
    return failed;
  }

  // A model that holds its compiled method is in a cycle with its guards.
  static int Traverse(PyObject* self, visitproc visit, void* arg) {
    Py_VISIT(Py_TYPE(self));
    if (py::detail::is_holder_constructed(self))
      Py_VISIT(py::handle(self).cast<Guards&>().kept_.ptr());
    return 0;
  }

 private:
  template <typename Guard>
  using Labelled = std::vector<std::pair<Guard, PyObject*>>;

  template <typename Guard>
  void Add(py::handle label, Guard guard) {
    std::get<Labelled<Guard>>(guards_).emplace_back(std::move(guard),
                                                    Keep(label));
  }

  PyObject* Keep(py::handle object) {
    kept_.append(object);
    return object.ptr();
  }
  PyObject* KeepUnlessAbsent(py::handle value) {
    return value.ptr() == absent_ ? nullptr : Keep(value);
  }

  py::list kept_;  // All that the guards point to.
  PyObject* absent_;
  std::tuple<Labelled<ItemGuard>, Labelled<FieldGuard>,
             Labelled<AttributesGuard>, Labelled<ListGuard>,
             Labelled<DictGuard>, Labelled<IterableGuard>, Labelled<ArrayGuard>>
      guards_;
};

// A trace and profile function that reads state just before and after one step
// of the traced code. No Python runs in between, so no other thread gets in.
class StepReader {
 public:
  // `select(frame, event, arg)` gives native functions to read around the next
  // step. `note(before, after)` gets what they gave, with None for an error.
  StepReader(py::object select, py::object note)
      : select_(std::move(select)), note_(std::move(note)) {}

  void OnEvent(py::handle frame, py::handle event, py::handle arg) {
    if (!readers_.empty()) note_(before_, Read());
    readers_ = select_(frame, event, arg);
    if (!readers_.empty()) before_ = Read();
  }

 private:
  py::list Read() const {
    py::list values;
    for (const py::handle reader : readers_) {
      const auto value =
          py::reinterpret_steal<py::object>(PyObject_CallNoArgs(reader.ptr()));
      if (!value) PyErr_Clear();
      values.append(value ? value : py::none());
    }
    return values;
  }

  py::object select_;
  py::object note_;
  py::list readers_;
  py::list before_;
};

int GetWatchedBuffer(PyObject* array, Py_buffer* view, int flags) {
  // Meanwhile the array may get its own class back.
  PyTypeObject* type = Py_TYPE(array);
  const auto noted = py::reinterpret_steal<py::object>(PyObject_CallMethod(
      reinterpret_cast<PyObject*>(type), "_note_buffer", "(O)", array));
  view->obj = nullptr;
  if (!noted) return -1;
  return type->tp_base->tp_as_buffer->bf_getbuffer(array, view, flags);
}

// Unlike a subclass from a `class` statement, it has exactly an array's layout.
py::object NewArraySubclass() {
  static PyType_Slot slots[] = {
      {Py_bf_getbuffer, reinterpret_cast<void*>(&GetWatchedBuffer)},
      {0, nullptr}};
  static PyType_Spec spec = {"infini.ops.WatchedArray", 0, 0,
                             Py_TPFLAGS_DEFAULT, slots};
  const py::object base = py::module_::import("numpy").attr("ndarray");
  PyObject* type = PyType_FromSpecWithBases(&spec, base.ptr());
  if (type == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(type);
}

// Assigns `__class__`, between `ndarray` and that subclass.
void SetArrayClass(const py::array& array, const py::type& type) {
  PyTypeObject* before = Py_TYPE(array.ptr());
  auto* after = reinterpret_cast<PyTypeObject*>(type.ptr());
  if (PyType_HasFeature(after, Py_TPFLAGS_HEAPTYPE)) Py_INCREF(after);
  Py_SET_TYPE(array.ptr(), after);
  if (PyType_HasFeature(before, Py_TPFLAGS_HEAPTYPE)) Py_DECREF(before);
}

}  // namespace

void BindGuards(py::module_& module) {
  py::class_<Guards>(module, "Guards",
                     py::custom_type_setup([](PyHeapTypeObject* heap_type) {
                       heap_type->ht_type.tp_flags |= Py_TPFLAGS_HAVE_GC;
                       heap_type->ht_type.tp_traverse = &Guards::Traverse;
                     }))
      .def(py::init<py::handle>())
      .def("add_dict", &Guards::AddDict)
      .def("add_item", &Guards::AddItem)
      .def("add_list", &Guards::AddList)
      .def("add_iterable", &Guards::AddIterable)
      .def("add_field", &Guards::AddField)
      .def("add_attributes", &Guards::AddAttributes)
      .def("add_array", &Guards::AddArray)
      .def("find_failure", &Guards::FindFailure);
  py::class_<StepReader>(module, "StepReader")
      .def(py::init<py::object, py::object>())
      .def("__call__", [](py::object self, py::handle frame, py::handle event,
                          py::handle arg) {
        self.cast<StepReader&>().OnEvent(frame, event, arg);
        return self;
      });
  module.def("is_same", [](py::handle a, py::handle b) {
    return IsSame(a.ptr(), b.ptr());
  });
  module.def("new_array_subclass", &NewArraySubclass);
  module.def("set_array_class", &SetArrayClass);
}

}  // namespace infini::ops::python
