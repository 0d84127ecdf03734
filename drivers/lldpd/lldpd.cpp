#include "drivers/lldpd/lldpd.hpp"

#include <algorithm>
#include <cstdint>
#include <memory>

#include "drivers/shared_library.hpp"

namespace hostprobe {
namespace {

// Of lldpctl_key_t, in lldpctl.h. The tests run against the real library.
enum class LldpdKey : int {
    interface_name = 1000,
    port_neighbors = 1200,
    port_protocol = 1201,
    port_id_subtype = 1203,
    port_id = 1204,
    port_descr = 1205,
    port_chassis = 1208,
    chassis_id_subtype = 1801,
    chassis_id = 1802,
    chassis_name = 1803,
    chassis_cap_enabled = 1806,
};
constexpr long protocol_lldp = 1;  // it also speaks CDP and others, whose frames some switches pass on

class LldpdClient {
  public:
    LldpSenders senders(const std::set<std::string>& wanted) const {
        log_callback_([](int, const char*) {});  // it would write to standard error
        const Handle connection(connect_(nullptr, nullptr, nullptr), [this](void* own) { release_(own); });
        LldpSenders found;
        if (!connection) return found;
        for (const auto& interface : items(atom(interfaces_(connection.get())))) {
            const auto name = text(interface, LldpdKey::interface_name);
            if (!wanted.contains(name)) continue;
            const auto port = atom(port_(interface.get()));
            for (const auto& sender : items(member(port, LldpdKey::port_neighbors))) {
                if (number(sender, LldpdKey::port_protocol) == protocol_lldp) found[name].push_back(message(sender));
            }
        }
        return found;
    }

  private:
    using Handle = std::shared_ptr<void>;

    // The calls below take a null atom, and then give nothing. lldpctl_get_port does not.
    Handle atom(void* own) const {
        return {own, [this](void* done) { drop_(done); }};
    }
    Handle member(const Handle& of, LldpdKey key) const { return atom(get_(of.get(), key)); }
    int number(const Handle& of, LldpdKey key) const { return static_cast<int>(std::max(0L, int_(of.get(), key))); }
    std::string text(const Handle& of, LldpdKey key) const {
        const char* const value = str_(of.get(), key);
        return value != nullptr ? value : "";
    }
    std::string bytes(const Handle& of, LldpdKey key) const {
        std::size_t length = 0;
        const auto* const value = buffer_(of.get(), key, &length);
        return value != nullptr ? std::string(value, value + length) : "";
    }
    std::vector<Handle> items(const Handle& list) const {
        std::vector<Handle> all;
        for (void* at = first_(list.get()); at != nullptr; at = next_(list.get(), at))
            all.push_back(atom(value_(list.get(), at)));
        return all;
    }

    LldpMessage message(const Handle& sender) const {
        const auto chassis = member(sender, LldpdKey::port_chassis);
        return {{number(chassis, LldpdKey::chassis_id_subtype), bytes(chassis, LldpdKey::chassis_id)},
                {number(sender, LldpdKey::port_id_subtype), bytes(sender, LldpdKey::port_id)},
                text(chassis, LldpdKey::chassis_name),
                text(sender, LldpdKey::port_descr),
                static_cast<unsigned>(number(chassis, LldpdKey::chassis_cap_enabled))};
    }

    SharedLibrary library_{"liblldpctl.so.4"};
    Symbol<void(void (*)(int, const char*))> log_callback_ = library_["lldpctl_log_callback"];
    Symbol<void*(void*, void*, void*)> connect_ = library_["lldpctl_new"];
    Symbol<int(void*)> release_ = library_["lldpctl_release"];
    Symbol<void*(void*)> interfaces_ = library_["lldpctl_get_interfaces"];
    Symbol<void*(void*)> port_ = library_["lldpctl_get_port"];
    Symbol<void(void*)> drop_ = library_["lldpctl_atom_dec_ref"];
    Symbol<void*(void*, LldpdKey)> get_ = library_["lldpctl_atom_get"];
    Symbol<long(void*, LldpdKey)> int_ = library_["lldpctl_atom_get_int"];
    Symbol<const char*(void*, LldpdKey)> str_ = library_["lldpctl_atom_get_str"];
    Symbol<const std::uint8_t*(void*, LldpdKey, std::size_t*)> buffer_ = library_["lldpctl_atom_get_buffer"];
    Symbol<void*(void*)> first_ = library_["lldpctl_atom_iter"];
    Symbol<void*(void*, void*)> next_ = library_["lldpctl_atom_iter_next"];
    Symbol<void*(void*, void*)> value_ = library_["lldpctl_atom_iter_value"];
};

}  // namespace

LldpSenders ask_lldpd(const std::set<std::string>& interfaces) {
    try {
        return interfaces.empty() ? LldpSenders{} : LldpdClient().senders(interfaces);
    } catch (const DriverError&) {
        return {};
    }
}

}  // namespace hostprobe
