#include "base/addresses/host_port.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/input_error.hpp"
#include "base/text/text.hpp"

namespace hostprobe::net {
namespace {

bool is_name(std::string_view text) {
    constexpr std::size_t longest = 253;
    const auto allowed = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || letter == '-' || letter == '_' || letter == '.';
    };
    return !text.empty() && text.size() <= longest && std::ranges::all_of(text, allowed) && !text.starts_with('.') &&
           !text.starts_with('-') && text.find("..") == std::string_view::npos;
}

[[noreturn]] void refuse(std::string_view text, std::string_view cause) {
    throw InputError(fmt::format("{} is not HOST:PORT: {}", cited(text), cause));
}

}  // namespace

std::string HostPort::str() const { return (is_ipv6(host) ? '[' + host + "]:" : host + ':') + std::to_string(port); }

std::optional<std::string> ip_address(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) return std::nullopt;
    in6_addr bytes{};
    if (!is_ipv6(text)) {
        std::string address(text);
        return inet_pton(AF_INET, address.c_str(), &bytes) == 1 ? std::optional(address) : std::nullopt;
    }
    const auto zone = text.substr(std::min(text.find('%'), text.size()));
    text.remove_suffix(zone.size());
    if (inet_pton(AF_INET6, std::string(text).c_str(), &bytes) != 1 || (!zone.empty() && !is_name(zone.substr(1))))
        return std::nullopt;
    std::array<char, INET6_ADDRSTRLEN> shortest{};
    if (IN6_IS_ADDR_V4MAPPED(&bytes)) return inet_ntop(AF_INET, &bytes.s6_addr[12], shortest.data(), shortest.size());
    return inet_ntop(AF_INET6, &bytes, shortest.data(), shortest.size()) + std::string(zone);
}

bool is_ipv6(std::string_view address) { return address.find(':') != std::string_view::npos; }
bool is_loopback(std::string_view address) {
    return address == "::1" || (address.starts_with("127.") && ip_address(address));
}
bool is_wildcard(std::string_view address) { return address == "0.0.0.0" || address == "::"; }

HostPort parse_host_port(std::string_view text, int default_port) {
    if (const auto address = ip_address(text)) return {*address, default_port};
    if (text.find("://") != std::string_view::npos)
        refuse(text, "leave out the scheme, since the configuration chooses TLS");

    auto host = text;
    std::optional port = default_port;
    if (const auto colon = text.rfind(':'); colon != std::string_view::npos && !text.ends_with(']')) {
        host = text.substr(0, colon);
        port = plain_number(text.substr(colon + 1));
    }
    if (!port || *port > 65535) refuse(text, "the port must be a number up to 65535");
    if (host.starts_with('[') && host.ends_with(']')) {
        const auto inside = host.substr(1, host.size() - 2);
        if (const auto address = ip_address(inside); address && is_ipv6(inside)) return {*address, *port};
        refuse(text, "the brackets hold no IPv6 address");
    }
    if (is_ipv6(host)) refuse(text, "an IPv6 address goes in brackets, as [::1]:9468");
    // The resolver would take "9468" and "10.1" for addresses.
    if (host.find_first_not_of("0123456789.") == std::string_view::npos ? !ip_address(host) : !is_name(host))
        refuse(text, "the host is neither a name nor an IP address");
    return {lower_case(host), *port};
}

HostPort parse_listen(const std::string& text, int default_port) {
    const auto given = trimmed(text);
    if (given.empty()) return {"127.0.0.1", default_port};
    return parse_host_port(given.starts_with(':') && given.rfind(':') == 0 ? "0.0.0.0" + given : given, default_port);
}

std::string cited(std::string_view text) { return '\'' + shortened(printable(text.substr(0, 200)), 60) + '\''; }

std::optional<int> plain_number(std::string_view text) {
    if (text.size() > 9 || !all_digits(text)) return std::nullopt;
    return std::stoi(std::string(text));
}

}  // namespace hostprobe::net
