// The layer between PyTorch and the library's C API, as a Python module. _build.py compiles it for
// the installed PyTorch. It is one translation unit, as most of the time goes to PyTorch's headers.
#include "backend.hpp"
#include "lazy_views.hpp"

#include <pybind11/chrono.h>
#include <pybind11/stl.h>

#include <pthread.h>

// As PyTorch's own bindings declare it. Their header takes much longer to compile.
PYBIND11_DECLARE_HOLDER_TYPE(T, c10::intrusive_ptr<T>, true)

namespace c10d_torch {

namespace py = pybind11;

BackendPtr make_backend(const StorePtr &store, int rank, int size, Milliseconds timeout) {
  py::gil_scoped_acquire gil;
  py::object create = py::module_::import("c10d.torch._register").attr("create");
  return create(store, rank, size, timeout).cast<BackendPtr>();
}

bool is_handling_an_exception() {
  py::gil_scoped_acquire gil;
  return py::module_::import("c10d._exit").attr("is_failing")().cast<bool>();
}

namespace {

// For the process's exit. Under the GIL.
std::vector<std::weak_ptr<Group>> groups;

void close_all() {
  bool is_failing = is_handling_an_exception();
  for (const auto &weak : std::exchange(groups, {}))
    if (std::shared_ptr<Group> group = weak.lock())
      group->close(is_failing);
}

struct Allgather {
  const py::function &function;
  int ranks;
  std::exception_ptr error;

  static c10d_status call(void *all, const void *own, size_t size, void *context) {
    auto &self = *static_cast<Allgather *>(context);
    py::gil_scoped_acquire gil;
    self.error = attempt([&] {
      auto got = self.function(py::bytes(static_cast<const char *>(own), size)).cast<std::string>();
      require(got.size() == size * self.ranks, C10D_E_RENDEZVOUS,
              "the ranks run different releases of c10d");
      got.copy(static_cast<char *>(all), got.size());
    });
    return self.error ? C10D_E_RENDEZVOUS : C10D_OK;
  }
};

// It takes the keywords of c10d.Group.
c10::intrusive_ptr<Backend> create(int rank, int size, const py::function &allgather,
                                   double timeout, const std::optional<std::string> &interface) {
  require(timeout > 0, C10D_E_ARGUMENT, "the timeout is ", timeout, " s, but must be positive");
  Allgather carrier{allgather, size, nullptr};
  c10d_group_options options{};
  options.rank = rank;
  options.size = size;
  options.timeout_ms = static_cast<int64_t>(std::ceil(1000 * timeout));
  options.allgather = Allgather::call;
  options.allgather_context = &carrier;
  options.interface = interface ? interface->c_str() : nullptr;
  options.interrupt = is_interrupted;
  std::shared_ptr<Group> group;
  std::exception_ptr error = attempt([&] {
    py::gil_scoped_release released;
    group = std::make_shared<Group>(options);
  });
  rethrow_interruption();
  if (error)
    std::rethrow_exception(carrier.error ? carrier.error : error);
  std::erase_if(groups, [](const auto &weak) { return weak.expired(); });
  groups.push_back(group);
  py::module_::import("c10d._exit").attr("at_worker_exit")(py::cpp_function(close_all));
  return c10::make_intrusive<Backend>(group, rank, size);
}

void raise_in_python(std::exception_ptr error) {
  try {
    std::rethrow_exception(std::move(error));
  } catch (const Failure &failure) {
    py::object class_of = py::module_::import("c10d.torch._errors").attr("class_of");
    py::object message = py::bytes(failure.msg()).attr("decode")("utf-8", "backslashreplace");
    py::set_error(class_of(static_cast<int>(failure.status)), message);
  }
}

} // namespace
} // namespace c10d_torch

PYBIND11_MODULE(c10d_torch_layer, module) {
  using namespace c10d_torch;
  using namespace pybind11::literals;
  using Options = Backend::Options;
  pthread_atfork(nullptr, nullptr, [] { fork_depth++; });
  LazyViews<c10::DispatchKey::Negative>::install();
  LazyViews<c10::DispatchKey::Conjugate>::install();
  py::register_exception_translator(raise_in_python);
  py::module_::import("atexit").attr("register")(py::cpp_function(close_all));

  py::class_<Options, c10d::Backend::Options, c10::intrusive_ptr<Options>>(module, "Options")
      .def("__deepcopy__", [](const Options &options, const py::dict & /*memo*/) {
        return c10::make_intrusive<Options>(options.timeout);
      });
  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
      .def_property_readonly("options", &Backend::getBackendOptions);
  module.def("create", create, "rank"_a, "size"_a, "allgather"_a, "timeout"_a, "interface"_a);
}
