#pragma once

#include <span>
#include <string_view>

namespace graphwright {

// A text file that the build macro `gw_embed` compiled into the binary.
struct EmbeddedFile {
  std::string_view name;
  std::string_view text;
};

}  // namespace graphwright
