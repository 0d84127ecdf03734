#include "formats/history/time_input.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <ctime>

#include "base/addresses/host_port.hpp"
#include "base/files/kernel_files.hpp"
#include "base/input_error.hpp"
#include "base/lists.hpp"
#include "base/text/text.hpp"

namespace hostprobe {

namespace {

WallTime local_time(std::tm parts) {
    parts.tm_isdst = -1;
    return WallTime(std::chrono::seconds(std::mktime(&parts)));
}

// Removes what it reads from the text. A date that does not exist, as 31 February, is not read.
bool take_time(std::string& text, const char* format, std::tm& parts) {
    auto read = parts;
    const char* const end = ::strptime(text.c_str(), format, &read);
    auto normal = read;
    if (end == nullptr || ::timegm(&normal) < 0 || normal.tm_mday != read.tm_mday) return false;
    text.erase(0, static_cast<std::size_t>(end - text.c_str()));
    parts = read;
    return true;
}

std::optional<WallTime> take_date_and_time(std::string& text) {
    std::tm parts{};
    constexpr std::array formats{"%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M", "%Y-%m-%d %H:%M"};
    if (std::ranges::none_of(formats, [&](const char* format) { return take_time(text, format, parts); }))
        return std::nullopt;
    if (text.starts_with('.') || text.starts_with(',')) text.erase(0, text.find_first_not_of("0123456789", 1));
    auto zone = parts;
    if (take_time(text, " UTC", zone) || take_time(text, "%z", zone))
        return WallTime(std::chrono::seconds(::timegm(&parts) - zone.tm_gmtoff));
    // As time_text() writes it.
    const auto time = local_time(parts);
    const auto shown = time_text(time);
    if (text == shown.substr(shown.rfind(' '))) text.clear();
    return time;
}

std::optional<double> seconds_in(std::string_view unit) {
    constexpr std::array units{
        std::pair{"s sec secs second seconds", 1.0}, std::pair{"m min mins minute minutes", 60.0},
        std::pair{"h hr hrs hour hours", 3600.0},    std::pair{"d day days", 86'400.0},
        std::pair{"w week weeks", 604'800.0},        std::pair{"y year years", 31'622'400.0}};
    for (const auto& [names, seconds] : units) {
        if (contains(kernel_files::words(names), unit)) return seconds;
    }
    return std::nullopt;
}

std::optional<Seconds> time_ago(std::string text) {
    if (text.ends_with(" ago")) text.resize(text.size() - 4);
    std::erase(text, ' ');
    std::string_view rest = text;
    if (rest.starts_with('-')) rest.remove_prefix(1);
    std::optional<Seconds> sum;
    while (!rest.empty()) {
        double count = 0;
        const auto [end, error] =
            std::from_chars(rest.data(), rest.data() + rest.size(), count, std::chars_format::fixed);
        rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
        const auto name = rest.substr(0, rest.find_first_of("0123456789"));
        const auto unit = seconds_in(name);
        if (error != std::errc{} || !unit || !std::isfinite(count) || count < 0) return std::nullopt;
        rest.remove_prefix(name.size());
        sum = sum.value_or(Seconds{}) + Seconds(count * *unit);
    }
    return sum;
}

std::tm day_of(WallTime time) {
    const std::time_t seconds = time.time_since_epoch().count();
    std::tm midnight{};
    ::localtime_r(&seconds, &midnight);
    midnight.tm_hour = midnight.tm_min = midnight.tm_sec = 0;
    return midnight;
}

std::tm days_later(std::tm parts, int days) {
    parts.tm_mday += days;
    return parts;
}

// "03:15" or "03:15:20", and nothing else.
std::optional<WallTime> time_on(const std::tm& day, std::string text) {
    auto parts = day_of(local_time(day));
    const bool read = take_time(text, "%H:%M:%S", parts) || take_time(text, "%H:%M", parts);
    return read && text.empty() ? std::optional(local_time(parts)) : std::nullopt;
}

std::optional<WallTime> read_time(const std::string& text, WallTime now) {
    const auto word = lower_case(text);
    const auto today = day_of(now);
    const auto yesterday = days_later(today, -1);
    if (word == "now") return now;
    for (const auto& [name, day] : {std::pair<std::string_view, std::tm>("today", today), {"yesterday", yesterday}}) {
        if (word.starts_with(name)) return word == name ? local_time(day) : time_on(day, word.substr(name.size()));
    }
    if (const auto time = time_on(today, text)) return *time <= now ? time : time_on(yesterday, text);
    if (const auto ago = time_ago(word))
        return now - std::chrono::ceil<std::chrono::seconds>(std::min<Seconds>(*ago, now.time_since_epoch()));

    // A small number is more likely a time ago that lacks its unit.
    constexpr std::size_t least_epoch_digits = 9;
    const auto digits = text.substr(text.starts_with('@') ? 1 : 0);
    if (all_digits(digits)) {
        const auto number = kernel_files::leading_number<std::uint32_t>(digits);
        const bool meant = number && (text.starts_with('@') || digits.size() >= least_epoch_digits);
        return meant ? std::optional(WallTime(std::chrono::seconds(*number))) : std::nullopt;
    }
    auto rest = text;
    auto parts = today;
    auto time = take_date_and_time(rest);
    if (!time && take_time(rest, "%Y-%m-%d", parts)) time = local_time(parts);
    return rest.empty() ? time : std::nullopt;
}

}  // namespace

std::optional<WallTime> leading_time(std::string_view text) {
    constexpr std::size_t longest_bytes = 48;
    std::string head(text.substr(0, longest_bytes));
    return take_date_and_time(head);
}

WallTime parse_time(std::string_view text, WallTime now) {
    if (const auto time = read_time(trimmed(text), now))
        return std::clamp(*time, Period::all().first, Period::all().last);
    throw InputError(
        fmt::format("{} is not a time. Give a time ago, as 12h, 30m or 7d, or one such as '2027-01-31 03:15' or "
                    "2027-01-31T03:15:00Z",
                    net::cited(text)));
}

Period parse_period(const std::optional<std::string>& since, const std::optional<std::string>& until, WallTime now) {
    auto period = Period::all();
    if (since) period.first = with_error_prefix("--since", [&] { return parse_time(*since, now); });
    if (until) period.last = with_error_prefix("--until", [&] { return parse_time(*until, now); });
    // A time of day ends the period when it next comes, as in "--since '2027-01-30 23:00' --until 01:00". After a time
    // ago, which names no day, it is the latest that has passed.
    if (since && until && !time_ago(lower_case(trimmed(*since)))) {
        const auto day = day_of(period.first);
        if (const auto end = time_on(day, trimmed(*until)))
            period.last = *end >= period.first ? *end : time_on(days_later(day, 1), trimmed(*until)).value_or(*end);
    }
    if (period.last < period.first)
        throw InputError(
            fmt::format("--until, {}, is before --since, {}", time_text(period.last), time_text(period.first)));
    return period;
}

}  // namespace hostprobe
