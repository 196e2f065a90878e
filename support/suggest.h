#pragma once

#include <span>
#include <string>
#include <string_view>

namespace graphwright {

// "; did you mean 'X'?" for the candidate nearest to a misspelt word, or "" if none is near.
std::string DidYouMean(std::string_view word, std::span<const std::string> candidates);

}  // namespace graphwright
