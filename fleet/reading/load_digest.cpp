#include "fleet/reading/load_digest.hpp"

#include <charconv>

#include "model/kernel/pause_readings.hpp"
#include "tomography/bandwidth/port_faults.hpp"

namespace hostprobe::json_values {
namespace {

constexpr std::size_t most_loaded_ports = 256;
constexpr std::size_t most_transfers = 8192;
constexpr std::size_t most_transfer_flows = 256;
constexpr std::size_t most_flow_hops = 64;

// "mlx5_0", "mlx4_0/2" or "gpu-18:mlx5_0". A host's name may hold colons of its own.
PortName port_named(Text label) {
    label = label.substr(0, Words::longest_bytes);
    const auto colon = label.rfind(':');
    PortName name{std::string(label.substr(0, colon == Text::npos ? 0 : colon))};
    auto rnic = label.substr(colon + 1);
    if (const auto slash = rnic.rfind('/'); slash != Text::npos) {
        if (std::from_chars(rnic.data() + slash + 1, rnic.data() + rnic.size(), name.port).ec == std::errc())
            rnic = rnic.substr(0, slash);
    }
    if (rnic.empty()) throw InputError("has an entry without a port");
    name.rnic = rnic;
    return name;
}

TransferFlow transfer_flow_of(Element element, Words& words) {
    struct : TransferFlow {
        RawField hops;
    } flow;
    FieldReader::read_object(words, element, [&](FieldReader& io) { transfer_flow_fields(io, flow); });
    if (flow.hops) {
        const auto hop_of = [](Element hop) {
            return std::string(hop.is_null() ? Text() : as<Text>(hop).substr(0, Words::longest_bytes));
        };
        flow.TransferFlow::hops = list_of(flow.hops.value, hop_of, most_flow_hops);
    }
    return std::move(static_cast<TransferFlow&>(flow));
}

WireTransfer transfer_of(Element element, Words& words) {
    struct : WireTransfer {
        RawText from_label, to_label;
        RawField flows, outcome;
        std::optional<RoundPurpose> purpose;
        std::optional<Gbps> rate;
    } entry;
    FieldReader::read_object(words, element, [&](FieldReader& io) { transfer_fields(io, entry); });
    WireTransfer transfer = std::move(static_cast<WireTransfer&>(entry));
    transfer.from = port_named(entry.from_label.text);
    transfer.to = port_named(entry.to_label.text);
    transfer.rate = entry.rate.value_or(Gbps{});
    transfer.planned = entry.purpose.has_value();
    transfer.purpose = entry.purpose.value_or(RoundPurpose::near);
    if (entry.outcome) {
        transfer.outcome =
            stored_words(transfer.outcome).value(as<Text>(entry.outcome.value)).value_or(transfer.outcome);
    } else if (entry.rate) {
        transfer.outcome = transfer.rate > Gbps{} ? TransferOutcome::measured : TransferOutcome::unreachable;
    }
    if (entry.flows)
        transfer.flows = list_of(
            entry.flows.value, [&](Element flow) { return transfer_flow_of(flow, words); }, most_transfer_flows);
    return transfer;
}

LoadedPort loaded_port_of(Element element, Words& words) {
    struct : LoadedPort {
        RawText label, endpoint;
        RawField counters, incast_counters;
    } entry;
    FieldReader::read_object(words, element, [&](FieldReader& io) { loaded_port_fields(io, entry); });
    const auto counters_in = [&](const RawField& field) {
        std::optional<LoadCounters> counters;
        if (field)
            FieldReader::read_object(words, field.value,
                                     [&own = counters.emplace()](FieldReader& io) { load_counter_fields(io, own); });
        return counters;
    };
    LoadedPort port = std::move(static_cast<LoadedPort&>(entry));
    port.name = port_named(entry.label.text);
    port.name.host.clear();
    port.endpoint = Component::parse(entry.endpoint.text);
    port.counters = counters_in(entry.counters);
    port.incast_counters = counters_in(entry.incast_counters);
    return port;
}

void add_pauses(HostDigest& host, Component wire, double sent, double received) {
    if (sent <= 0 && received <= 0) return;
    if (host.pauses.size() >= most_devices) too_many(most_devices);
    host.pauses.push_back(
        {std::move(wire), static_cast<float>(sent), static_cast<float>(received), host.reports.front().time});
}

}  // namespace

void read_loaded_ports(Element list, Words& words, HostDigest& host) {
    host.loaded_ports = list_of(
        list, [&](Element port) { return loaded_port_of(port, words); }, most_loaded_ports);
    for (const auto& port : host.loaded_ports) {
        if (const auto& counters = port.counters)
            add_pauses(host, Component(Component::wire, port.name.wire()),
                       load_rules::share_of_load(*counters, counters->pause_sent_us),
                       load_rules::share_of_load(*counters, counters->pause_received_us));
    }
}

void read_transfers(Element list, Words& words, HostDigest& host) {
    host.transfers = list_of(
        list, [&](Element transfer) { return transfer_of(transfer, words); }, most_transfers);
    auto& ports = host.loaded_ports;
    // Where the report lists its ports, any other of this host belongs to a command with its own --devices.
    const bool lists_ports = !ports.empty();
    for (auto& transfer : host.transfers) {
        for (auto* const end : {&transfer.from, &transfer.to}) {
            if (end->host == host.name) end->host.clear();
            if (lists_ports || !end->host.empty() || std::ranges::find(ports, *end, &LoadedPort::name) != ports.end())
                continue;
            if (ports.size() == most_loaded_ports) too_many(most_loaded_ports);
            ports.push_back({.name = *end, .line_rate = transfer.line_rate});
        }
    }
}

[[gnu::flatten]] void read_pause_readings(Element list, Words& words, HostDigest& host) {
    for (const auto element : as<Array>(list)) {
        struct {
            RawText name, component;
            float value = 0;
        } reading;
        FieldReader::read_object(words, element, [&](FieldReader& io) { reading_fields(io, reading); });
        const bool sent = reading.name.text == pause_sent_reading;
        if (reading.value > 0 && (sent || reading.name.text == pause_received_reading))
            add_pauses(host, Component::parse(reading.component.text), sent ? reading.value : 0,
                       sent ? 0 : reading.value);
    }
}

}  // namespace hostprobe::json_values
