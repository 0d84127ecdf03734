#include "base/text/csv.hpp"

#include <algorithm>
#include <array>
#include <string_view>

#include "base/lists.hpp"
#include "base/text/text.hpp"

namespace hostprobe {
namespace {

bool starts_formula(std::string_view text) {
    const auto first = text.find_first_not_of(" \"");
    return first != std::string_view::npos && std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

// "00123", "1652823055567", "12E4", "3-1", "MAR1" and "TRUE" would all come out as something else.
bool would_be_converted(const std::string& text) {
    constexpr std::size_t most_plain_digits = 11;
    constexpr auto months_and_marks = std::to_array<std::string_view>(
        {"e",    "t",         "am",  "pm",      "jan",  "january",  "feb",  "february", "mar",    "march",
         "apr",  "april",     "may", "jun",     "june", "jul",      "july", "aug",      "august", "sep",
         "sept", "september", "oct", "october", "nov",  "november", "dec",  "december"});
    if (all_digits(text)) return text.size() > most_plain_digits || (text.size() > 1 && text.front() == '0');
    auto letters = lower_case(text);
    if (letters == "true" || letters == "false" || letters.starts_with('#')) return true;
    std::erase_if(letters, [](char letter) { return letter < 'a' || letter > 'z'; });
    return text.find_first_of("0123456789") != std::string::npos &&
           (letters.empty() || contains(months_and_marks, letters));
}

std::string csv_cell(const std::string& raw) {
    const auto text = trimmed(printable(raw));
    std::string cell = "\"";
    if (starts_formula(text) || text.starts_with('\'') || would_be_converted(text)) cell += '\'';
    for (std::size_t at = 0; at < text.size(); ++at) {
        cell.append(text[at] == '"' ? 2 : 1, text[at]);
        // In many countries a spreadsheet splits at semicolons, whatever the quotes.
        if (text[at] == ';' && starts_formula(std::string_view(text).substr(at + 1))) cell += '\'';
    }
    return cell + '"';
}

}  // namespace

std::string csv_line(const std::vector<std::string>& cells) {
    return joined(transformed(cells, csv_cell), ",") + "\r\n";
}

}  // namespace hostprobe
