// The library's statuses as exceptions, and Python's signals and lock.
#pragma once

#include <c10/util/Exception.h>
#include <pybind11/pybind11.h>

#include <c10d/c10d.h>

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <optional>

namespace c10d_torch {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::milliseconds;

// module.cpp raises it in Python as the status's class.
struct Failure : c10::DistBackendError {
  Failure(c10d_status status, std::string message)
      : c10::DistBackendError(std::move(message), nullptr), status(status) {}
  c10d_status status;
};

inline void check(c10d_status status) {
  if (status != C10D_OK)
    throw Failure(status, c10d_last_error());
}

template <class... Parts> void require(bool holds, c10d_status status, const Parts &...message) {
  if (!holds)
    throw Failure(status, c10::str(message...));
}

// Gives what the function throws.
template <class Function> std::exception_ptr attempt(const Function &function) {
  try {
    function();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

inline bool is_timeout(const std::exception_ptr &error) {
  try {
    std::rethrow_exception(error);
  } catch (const Failure &failure) {
    return failure.status == C10D_E_TIMEOUT;
  } catch (...) {
    return false;
  }
}

// PyTorch keeps the GIL in some calls, and the threads that they would wait for may need it.
class WithoutGil {
public:
  WithoutGil() {
    if (Py_IsInitialized() && PyGILState_Check())
      release_.emplace();
  }

private:
  std::optional<pybind11::gil_scoped_release> release_;
};

// Between two looks at Python's signals.
constexpr Milliseconds kSlice(50);

// Only the main thread handles them. Another must not ask for the GIL while Python exits.
inline void check_signals() {
  if (syscall(SYS_gettid) != getpid() || !Py_IsInitialized())
    return;
  pybind11::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() < 0)
    throw pybind11::error_already_set();
}

// What a signal's handler raised inside the library, which then aborted the group.
inline thread_local std::exception_ptr interruption;

inline bool is_interrupted(void * /*context*/) {
  if (!interruption)
    interruption = attempt(check_signals);
  return interruption != nullptr;
}

inline void rethrow_interruption() {
  if (interruption)
    std::rethrow_exception(std::exchange(interruption, nullptr));
}

// PyTorch writes "none" as 0 or -1.
inline Clock::time_point deadline_in(Milliseconds timeout) {
  bool is_finite = timeout.count() > 0 && timeout < std::chrono::hours(24 * 365 * 100);
  return is_finite ? Clock::now() + timeout : Clock::time_point::max();
}

// The time until the next look at the signals.
inline Milliseconds slice_until(Clock::time_point deadline) {
  return std::clamp(std::chrono::ceil<Milliseconds>(deadline - Clock::now()), Milliseconds(0),
                    kSlice);
}

} // namespace c10d_torch
