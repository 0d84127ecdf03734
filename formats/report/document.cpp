#include "formats/report/document.hpp"

#include <ctime>

#include "base/input_error.hpp"
#include "formats/report/fields.hpp"

namespace hostprobe {

std::optional<ReportTime> parse_report_time(std::string text) {
    if (const auto dot = text.find('.'); dot != std::string::npos)
        text.erase(dot, text.find_first_not_of("0123456789", dot + 1) - dot);
    std::ranges::replace(text, ' ', 'T');
    std::tm parts{};
    const char* const end = strptime(text.c_str(), "%Y-%m-%dT%H:%M:%S%z", &parts);
    if (end == nullptr || *end != '\0') return std::nullopt;
    const auto offset = parts.tm_gmtoff;
    return ReportTime(std::chrono::seconds(timegm(&parts) - offset));
}

void json_form(Codec& io, ReportTime& time) {
    const auto text = io.converted(utc_text(time));
    if (!text) return;
    const auto parsed = parse_report_time(*text);
    if (!parsed) io.refuse("is no time");
    time = *parsed;
}

void json_form(Codec& io, StoredAs<form::NullIfEmpty, std::vector<std::string>> texts) {
    std::vector<std::optional<std::string>> list;
    for (const auto& text : texts.value) list.push_back(text.empty() ? std::nullopt : std::optional(text));
    io.value(list);
    if (!io.reading()) return;
    for (const auto& text : list) texts.value.push_back(text.value_or(""));
}

void json_form(Codec& io, StoredAs<form::Direction, bool> back) {
    if (const auto word = io.converted(std::string(back.value ? direction_back : "out")))
        back.value = *word == direction_back;
}

void json_form(Codec& io, StoredAs<form::Bit, std::optional<bool>> bit) { io.value(bit.value); }

void json_form(Codec& io, StoredAs<form::GapCode, NotChecked> gap) {
    if (const auto code = io.converted(gap.value.code())) gap.value.set_code(*code);
}

void json_form(Codec& io, StoredAs<form::KnownGood, std::optional<Baseline>> baseline) {
    if (io.reading() && !io.is_null()) baseline.value.emplace();
    auto list = [&](Codec& inner) { known_good_fields(inner, *baseline.value); };
    if (baseline.value) io.value(list);
}

void fields(Codec& io, Finding& v) { finding_fields(io, v); }
void fields(Codec& io, Waiver& v) { waiver_fields(io, v); }
void fields(Codec& io, NotChecked& v) { gap_fields(io, v); }
void fields(Codec& io, ProofItem& v) { proof_fields(io, v); }
void fields(Codec& io, RnicEntry& v) { rnic_fields(io, v); }
void fields(Codec& io, PortEntry& v) { port_fields(io, v); }
void fields(Codec& io, FunctionEntry& v) { function_fields(io, v); }
void fields(Codec& io, PathResult& v) { path_fields(io, v); }
void fields(Codec& io, ProbeResult& v) { probe_fields(io, v); }
void fields(Codec& io, TracedFlow& v) { flow_fields(io, v); }
void fields(Codec& io, QueuePair& v) { queue_pair_fields(io, v); }
void fields(Codec& io, TransferFlow& v) { transfer_flow_fields(io, v); }
void fields(Codec& io, TransferEntry& v) { transfer_fields(io, v); }
void fields(Codec& io, LoadCounters& v) { load_counter_fields(io, v); }
void fields(Codec& io, LoadedPortEntry& v) { loaded_port_fields(io, v); }
void fields(Codec& io, HostReport& v) { host_report_fields(io, v); }
void fields(Codec& io, Reading& v) { reading_fields(io, v); }

void fields(Codec& io, Chassis& v) { chassis_fields(io, v); }

// A part has few of its fields, so the others are left out.
void fields(Codec& io, PartIdentity& v) {
    for (const auto& field : part_fields) {
        if (io.reading() || !(v.*field.text).empty()) io.defaulted(field.name, v.*field.text);
    }
    if (io.reading() || v.remembered) DEFAULTED_FIELDS(io, v.remembered);
}

void fields(Codec& io, NamedPart& v) {
    REQUIRED_FIELDS(io, v.component);
    fields(io, static_cast<PartIdentity&>(v));
}

void fields(Codec& io, LinkResult& v) {
    REQUIRED_FIELDS(io, v.component);
    DEFAULTED_FIELDS(io, v.state, v.blamed_by);
    io.defaulted("proven_gbps", v.proven);
}

void fields(Codec& io, GpuPairResult& v) {
    REQUIRED_FIELDS(io, v.from, v.to);
    DEFAULTED_FIELDS(io, v.links, v.gbps, v.expected_gbps, v.state);
}

void fields(Codec& io, GpuLinksEntry& v) {
    DEFAULTED_FIELDS(io, v.kind, v.active, v.inactive, v.link_gbps, v.to_switch, v.to_gpus, v.clique);
}

void fields(Codec& io, GpuEntry& v) {
    device_fields(io, v);
    DEFAULTED_FIELDS(io, v.index, v.nearest_rnics);
    io.unless_empty("distances", v.distances);
    io.unless_empty("links", v.links);
}

void fields(Codec& io, NumaNode& v) {
    REQUIRED_FIELDS(io, v.id, v.socket);
    DEFAULTED_FIELDS(io, v.host_memory);
}

void fields(Codec& io, Topology& v) {
    io.required("format", 1);
    REQUIRED_FIELDS(io, v.host, v.sockets, v.numa_nodes, v.gpus, v.rnics);
}

void fields(Codec& io, FleetFinding& v) {
    fields(io, v.finding);
    REQUIRED_FIELDS(io, v.hosts);
}

void fields(Codec& io, AbsentReport& v) {
    io.required("cause", std::string(v.cause_word()));
    io.required("host", stored_as<form::NullIfEmpty>(v.host));
    io.required("source", stored_as<form::NullIfEmpty>(v.source));
    REQUIRED_FIELDS(io, v.why);
}

void fields(Codec& io, HostStatus& v) {
    io.required("host", v.name);
    REQUIRED_FIELDS(io, v.verdict, v.summary, v.commands, v.time, v.avoid, v.chassis);
}

std::string write_report(const HostReport& report) { return write_json(coder_of(report), JsonStyle::report); }
std::string write_topology(const Topology& topology) { return write_json(coder_of(topology), JsonStyle::report); }

std::string write_fleet_report(ReportHead head, const FleetResult& result) {
    // Its findings also name their hosts.
    struct FleetHead : ReportHead {
        std::vector<FleetFinding> findings;
    } fleet{std::move(head)};
    for (auto& finding : fleet.ReportHead::findings)
        fleet.findings.push_back({std::move(finding), result.findings.at(fleet.findings.size()).hosts});
    const auto list = [&](Codec& io) {
        head_fields(io, fleet);
        REQUIRED_FIELDS(io, result.avoid, result.untested, result.absent, result.hosts);
        if (const auto& bisection = result.bisection) {
            io.required("bisection_gbps", bisection->rate);
            io.required("bisection_share", bisection->share);
        }
        if (!result.period) return;
        io.required("since", result.period->first);
        io.required("until", result.period->last);
    };
    return write_json(coder_of(list), JsonStyle::report);
}

HostReport read_report(std::string_view text) {
    HostReport report;
    read_json(text, coder_of(report), JsonStyle::report);
    if (report.schema != report_schema) throw InputError("its schema is not the one that this version reads");
    return report;
}

}  // namespace hostprobe
