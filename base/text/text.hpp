#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/input_error.hpp"

namespace hostprobe {

// Valid UTF-8 on one line, with no control characters. For all text from users and devices.
std::string printable(std::string_view text);

// At most `limit_bytes` of valid UTF-8. Longer text is cut between words, or at least between characters, and ends in
// "...".
std::string shortened(std::string text, std::size_t limit_bytes);

inline bool all_digits(std::string_view text) {
    return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string lower_case(std::string_view text);
std::string trimmed(std::string_view text);
std::string joined(const std::vector<std::string>& parts, std::string_view separator = ", ");

// "1 GPU", "8 GPUs".
std::string counted(std::size_t count, std::string_view noun);

// The candidates that contain the word or are a few keystrokes from it, nearest first.
std::vector<std::string> near_matches(std::string_view word, const std::vector<std::string>& candidates);

// "a, b, c and 5 more".
std::string listed(const std::vector<std::string>& names);

}  // namespace hostprobe

namespace hostprobe::net {

// A text file's content without its byte order mark. Throws InputError for UTF-16.
inline std::string_view saved_text(std::string_view content) {
    if (content.starts_with("\xFF\xFE") || content.starts_with("\xFE\xFF"))
        throw InputError("it is UTF-16 text. Supply it as UTF-8: `iconv -f UTF-16 -t UTF-8 FILE`");
    return content.substr(content.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}

}  // namespace hostprobe::net
