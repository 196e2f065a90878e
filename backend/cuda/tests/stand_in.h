// A stand-in for libcuda.so.1. It ends the process when a call breaks a contract of NVIDIA's
// manual. Work on a stream is done only when someone waits for it, and kernels run on
// ptx_machine.h.
//
// It writes each module into $STAND_IN_PTX_FOLDER if that is set, and runs no kernel if
// $STAND_IN_RUNS_NOTHING is.
#pragma once

#include <cstdint>

namespace graphwright {

// What tests may set and read, while no call is in progress.
struct StandIn {
  int devices = 2;
  int capability = 8;
  int multiprocessors = 108;
  int64_t free_bytes = int64_t{1} << 32;
  int error_of_next_wait = 0;

  int64_t live_objects = 0;
  int64_t uploaded_bytes = 0;
  int64_t downloaded_bytes = 0;
  int64_t kernel_launches = 0;
  int64_t graph_launches = 0;
  int last_device = 0;
};

// The library exports one under this name.
inline constexpr char kStandInSymbol[] = "graphwright_stand_in";

}  // namespace graphwright
