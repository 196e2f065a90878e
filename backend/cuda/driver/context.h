#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "backend/cuda/driver/api.h"
#include "support/status.h"

namespace graphwright::jit::cuda {

// A device's primary context, which other libraries in the process share. Thread-safe.
class Context : public std::enable_shared_from_this<Context> {
 public:
  // A driver object. Dropping the last copy destroys it.
  using Owned = std::shared_ptr<void>;

  static absl::StatusOr<std::shared_ptr<Context>> Retain(const Api& api, int device);
  ~Context();

  const Api& api() const { return api_; }

  // Calls a function of the Api with this context current, and then restores the thread's own.
  template <typename Function, typename... Arguments>
  absl::Status Call(std::string_view doing, Function Api::* function,
                    Arguments... arguments) const {
    RETURN_IF_ERROR(api_.CheckProcess());
    RETURN_IF_ERROR(api_.ToStatus(api_.push_context(handle_), doing));
    const Result result = (api_.*function)(arguments...);
    Handle popped = nullptr;
    api_.pop_context(&popped);
    return api_.ToStatus(result, doing);
  }

  // For a function whose first parameter receives the new object.
  template <typename Function, typename... Arguments>
  absl::StatusOr<Owned> Create(std::string_view doing, Function Api::* create,
                               Result (*Api::*destroy)(Handle), Arguments... arguments) const {
    Handle handle = nullptr;
    RETURN_IF_ERROR(Call(doing, create, &handle, arguments...));
    return Owned(handle, [self = shared_from_this(), destroy](Handle object) {
      self->Call("", destroy, object).IgnoreError();  // No one is left to tell.
    });
  }

 private:
  Context(const Api& api, int device, Handle handle)
      : api_(api), device_(device), handle_(handle) {}

  const Api& api_;
  const int device_;
  const Handle handle_;
};

}  // namespace graphwright::jit::cuda
