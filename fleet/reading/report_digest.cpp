#include "fleet/reading/report_digest.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory_resource>

#include "base/input_error.hpp"
#include "base/text/text.hpp"
#include "collectors/identity.hpp"
#include "fleet/reading/capture_report.hpp"
#include "fleet/reading/field_reader.hpp"
#include "fleet/reading/load_digest.hpp"
#include "model/report/names.hpp"

namespace hostprobe {
namespace {

using namespace json_values;

constexpr std::size_t most_entries = 65536;  // of PCI functions, and of paths
constexpr std::size_t most_hops = 64;
constexpr std::size_t longest_host_name = 253;

[[noreturn, gnu::noinline]] void refuse(const char* why) { throw InputError(why); }

// The fields of a report that a fleet uses.
struct RawReport {
    struct Traffic {
        RawField paths, beside_job, baseline;
    };

    RawField schema, host, verdict, summary, command, version, time, findings, not_checked;
    RawField proof, gpus, rnics, settings, probes, flows, queue_pairs, functions;
    RawField subnet, readings, transfers, loaded_ports;
    RawField chassis, parts;
    std::optional<Traffic> traffic = Traffic{};
};

// RFC 3339, or seconds since 1970.
ReportTime time_of(Element element) {
    if (element.is_number()) return ReportTime(std::chrono::seconds(count_of<std::uint32_t>(element)));
    if (const auto time = parse_report_time(string_of(element))) return *time;
    refuse("is not a time such as 2026-01-31T12:00:00Z");
}

bool has_format(Element object, Text format) {
    Text own;
    return object["format"].get(own) == simdjson::SUCCESS && own == format;
}

// The fields that say why an object is no host's report.
void require_report(Element element, const RawReport& raw, ReportDigest& report) {
    Text text;
    if (raw.command && raw.command.first.get(text) == simdjson::SUCCESS && text == "fleet") {
        report.other_file = true;
        refuse("it is the report of a fleet, and not of a host");
    }
    if (Element format; !raw.verdict && element["format"].get(format) == simdjson::SUCCESS &&
                        (format.is_number() || has_format(element, "hostprobe-baseline"))) {
        report.other_file = true;
        refuse("it is a topology or a baseline, and no report");
    }
    if (!raw.host || raw.host.first.get(text) != simdjson::SUCCESS || trimmed(text).empty() ||
        text.size() > longest_host_name)
        throw InputError(fmt::format("it is no report: it has no 'host' of 1 to {} bytes", longest_host_name));
    report.host.name = trimmed(text);
    if (!raw.verdict && element["events"].is_array())
        refuse("it is a history, which `fleet` reads only with --since or --nccl-log");
    if (!raw.schema || !raw.verdict) refuse("it is no report: it lacks 'schema' or 'verdict'");
    if (double schema = 0; raw.schema.first.get(schema) != simdjson::SUCCESS || schema != report_schema)
        refuse("its schema is not 1, which is the one that this version reads");
}

// A verdict that the report gives no reason for must stand all the same.
void account_for_verdict(HostDigest& host) {
    const auto& stamp = host.reports.front();
    if (stamp.verdict == Verdict::unknown && host.gaps.empty())
        host.gaps.push_back({Test::host, Reason::other, std::string(stamp.command), stamp.summary, true});
    if (stamp.verdict != Verdict::fail && stamp.verdict != Verdict::warn) return;
    const auto severity = stamp.verdict == Verdict::fail ? Severity::fail : Severity::warn;
    if (std::ranges::any_of(host.findings, [&](const Finding& one) { return one.severity >= severity; })) return;
    host.findings.push_back(
        {Code::fleet_host_verdict,
         severity,
         {component::host(host.name)},
         stamp.summary,
         fmt::format("Its verdict is {}, with no finding to match: {}", word_for(stamp.verdict), stamp.summary)});
}

class Digester {
  public:
    explicit Digester(Words& words) : words_(words) {}

    ReportDigest digest(Element element) {
        ReportDigest report;
        report.host.reports.emplace_back();
        member_ = {};
        words_.start_report();
        try {
            if (!element.is_object()) refuse("it is JSON, but no report");
            RawReport raw;
            read_fields(element, [&](FieldReader& io) { host_report_fields(io, raw); });
            if (!raw.verdict && has_format(element, "hostprobe-capture")) return digest_capture(element);
            require_report(element, raw, report);
            read_stamp(raw, report);
            read_lists(raw, report);
            account_for_verdict(report.host);
        } catch (const InputError& error) {
            report.trouble = member_.empty() ? error.what() : fmt::format("its '{}' {}", member_, error.what());
        } catch (const simdjson::simdjson_error&) {
            report.trouble = fmt::format("its '{}' lacks a value, or holds one of the wrong type", member_);
        }
        return report;
    }

  private:
    using Ends = std::pair<Text, Text>;  // `from` and `to`

    template <typename List>
    void read_fields(Element object, const List& list) {
        FieldReader::read_object(words_, object, list);
    }

    ReportDigest digest_capture(Element capture) {
        simdjson::dom::parser parser;
        return digest(parser.parse(report_of_capture(simdjson::minify(capture))));
    }

    // Whether the report has it. Errors then name it.
    bool turn_to(const RawField& field) {
        member_ = field.name;
        return field.count > 0;
    }

    template <typename Entry>
    void read_list(const RawField& field, std::vector<Entry>& list, Entry (Digester::*entry_of)(Element),
                   std::size_t most) {
        if (turn_to(field))
            list = list_of(
                field.value, [&](Element entry) { return (this->*entry_of)(entry); }, most);
    }

    void read_stamp(const RawReport& raw, ReportDigest& report) {
        auto& stamp = report.stamp();
        if (turn_to(raw.host) && raw.host.count > 1) refuse("stands twice, as when two reports are mixed");
        if (turn_to(raw.verdict)) stamp.verdict = FieldReader::known_word<Verdict>(raw.verdict.value);
        if (turn_to(raw.summary)) stamp.summary = as<Text>(raw.summary.value).substr(0, Words::longest_bytes);
        if (turn_to(raw.command)) stamp.command = words_.word(lower_case(trimmed(as<Text>(raw.command.value))));
        if (turn_to(raw.version)) report.host.version = words_.word(as<Text>(raw.version.value));
        if (turn_to(raw.time)) stamp.time = time_of(raw.time.value);
        if (stamp.command.empty() && raw.transfers && !raw.traffic->paths) stamp.command = "bandwidth";
        if (stamp.command.empty())
            stamp.command = raw.traffic->paths ? "check" : raw.probes || raw.flows ? "r2r" : "audit";
        if (stamp.command == "capture" || stamp.command == "baseline") stamp.command = "check";
        report.dated = stamp.time.has_value();
    }

    void read_lists(const RawReport& raw, ReportDigest& report) {
        auto& host = report.host;
        const auto& traffic = *raw.traffic;
        read_list(raw.findings, host.findings, &Digester::finding_of, most_devices);
        if (turn_to(raw.not_checked)) read_gaps(raw.not_checked.value, report);
        if (turn_to(raw.proof)) read_proof(raw.proof.value, report);
        read_list(raw.gpus, host.gpus, &Digester::gpu_of, most_devices);
        read_list(raw.rnics, host.rnics, &Digester::rnic_of, most_devices);
        read_identity(raw, host);
        if (turn_to(raw.settings)) read_settings(raw.settings.value, report);
        read_list(traffic.paths, host.paths, &Digester::path_of, most_entries);
        if (turn_to(traffic.beside_job)) host.busy = as<bool>(traffic.beside_job.value);
        if (turn_to(traffic.baseline)) {
            read_fields(traffic.baseline.value,
                        [&known = host.baseline.emplace()](FieldReader& io) { known_good_fields(io, known); });
        }
        read_list(raw.probes, host.pairs, &Digester::pair_of, longest_list);
        read_list(raw.functions, host.functions, &Digester::function_of, most_entries);
        read_list(raw.queue_pairs, host.queue_pairs, &Digester::queue_pair_of, most_devices);
        if (turn_to(raw.flows)) read_flows(raw.flows.value, host);
        if (turn_to(raw.subnet)) read_subnet(raw.subnet.value, host);
        if (turn_to(raw.readings)) read_pause_readings(raw.readings.value, words_, host);
        // A check loads only the host's own ports, and has judged them.
        if (report.stamp().command != "bandwidth") return;
        if (turn_to(raw.loaded_ports)) read_loaded_ports(raw.loaded_ports.value, words_, host);
        if (turn_to(raw.transfers)) read_transfers(raw.transfers.value, words_, host);
    }

    // Few reports have one, so it needs no quick reader.
    static void read_subnet(Element element, HostDigest& host) {
        constexpr std::size_t most_bytes = 1 << 20;
        const auto text = simdjson::minify(element);
        if (text.size() > most_bytes) refuse("is longer than 1 MiB");
        read_json(text, coder_of(host.subnet), JsonStyle::report);
    }

    [[gnu::flatten]] void read_identity(const RawReport& raw, HostDigest& host) {
        if (turn_to(raw.chassis)) {
            auto& chassis = host.chassis;
            read_fields(raw.chassis.value, [&](FieldReader& io) { chassis_fields(io, chassis); });
            for (auto* const text : {&chassis.serial, &chassis.product_serial, &chassis.model})
                *text = text->substr(0, Words::longest_bytes);
        }
        if (!turn_to(raw.parts)) return;
        packed_.clear();
        pack_parts(raw.parts.value, packed_);
        host.parts = packed_;  // a copy has no room to spare
    }

    Finding finding_of(Element element) {
        struct : Finding {
            std::optional<Severity> severity;
        } entry;
        read_fields(element, [&](FieldReader& io) { finding_fields(io, entry); });
        if (!entry.severity) wrong_type();
        if (entry.code.name().empty()) refuse("has an entry without a code");
        entry.Finding::severity = *entry.severity;
        if (entry.message.empty()) entry.message = entry.headline.empty() ? entry.code.name() : entry.headline;
        return std::move(static_cast<Finding&>(entry));
    }

    void read_gaps(Element list, ReportDigest& report) {
        for (const auto entry : as<Array>(list)) {
            NotChecked gap;
            read_fields(entry, [&](FieldReader& io) { gap_fields(io, gap); });
            if (gap.reason == Reason::peer_absent) {
                for (const auto& peer : gap.components) report.absent_peers.push_back(words_.word(peer.id()));
            } else if (const Text released = "peer "; gap.reason == Reason::other && gap.what.starts_with(released)) {
                // Release 0.1.0 gave neither a code nor components.
                report.absent_peers.push_back(words_.word(Text(gap.what).substr(released.size())));
            }
            if (gap.blocks_pass && report.host.gaps.size() < most_devices) report.host.gaps.push_back(std::move(gap));
        }
    }

    // Calls `visit` with the component, the state and the tests of each item.
    template <typename Visit>
    void for_proof_items(Array list, const Visit& visit) {
        for (const auto element : list) {
            struct {
                RawText component, state;
                RawField passed;
            } item;
            read_fields(element, [&](FieldReader& io) { proof_fields(io, item); });
            visit(item.component.text, item.state.text, item.passed);
        }
    }

    Proof proof_in(Array list) {
        Proof proof;
        for_proof_items(list, [&](Text component, Text state, const RawField& passed) {
            auto& item = proof.emplace_back(ProofItem{Component::parse(component)});
            item.state = stored_words(item.state).value(state).value_or(ProofState::untested);
            if (!passed) return;
            for (const auto name : as<Array>(passed.value)) {
                if (const auto test = stored_words(Test{}).value(as<Text>(name))) item.passed.insert(*test);
            }
        });
        return proof;
    }

    // Most hosts prove the same, so a proof is built once for each spelling.
    [[gnu::flatten]] void spell_proof(Array list) {
        spelling_.clear();
        for_proof_items(list, [&](Text component, Text state, const RawField& passed) {
            spelling_.append(component);
            spelling_.push_back('\0');
            spelling_.append(state);
            if (passed) {
                for (const auto name : as<Array>(passed.value)) {
                    spelling_.push_back(' ');
                    spelling_.append(as<Text>(name));
                }
            }
            spelling_.push_back('\0');
        });
    }

    void read_proof(Element element, ReportDigest& report) {
        constexpr std::size_t most_remembered = 1024;
        const auto list = as<Array>(element);
        if (list.size() > most_devices) too_many(most_devices);
        if (list.size() == 0) return;
        spell_proof(list);
        if (proofs_.size() > most_remembered) proofs_.clear();
        const Text spelling(spelling_.data(), spelling_.size());
        auto known = proofs_.find(spelling);
        if (known == proofs_.end())
            known = proofs_.emplace(spelling, std::make_shared<const Proof>(proof_in(list))).first;
        report.proof = known->second;
        report.states_proof = true;
    }

    PciAddress gpu_of(Element element) {
        struct {
            std::optional<PciAddress> address;
        } gpu;
        read_fields(element, [&](FieldReader& io) { device_fields(io, gpu); });
        if (!gpu.address) wrong_type();
        return *gpu.address;
    }

    PortDigest port_of(Element element) {
        struct : PortDigest {
            std::optional<float> rate;
        } port;
        read_fields(element, [&](FieldReader& io) { port_fields(io, port); });
        port.rate_gbps = port.rate;
        return static_cast<PortDigest&>(port);
    }

    [[gnu::flatten]] RnicDigest rnic_of(Element element) {
        struct : RnicDigest {
            RawField ports;
        } rnic;
        read_fields(element, [&](FieldReader& io) { rnic_fields(io, rnic); });
        if (rnic.ports)
            rnic.RnicDigest::ports = list_of(
                rnic.ports.value, [&](Element port) { return port_of(port); }, 255);
        return std::move(static_cast<RnicDigest&>(rnic));
    }

    [[gnu::flatten]] FunctionDigest function_of(Element element) {
        FunctionDigest function;
        read_fields(element, [&](FieldReader& io) { function_fields(io, function); });
        return function;
    }

    QueuePairDigest queue_pair_of(Element element) {
        QueuePairDigest pair;
        read_fields(element, [&](FieldReader& io) { queue_pair_fields(io, pair); });
        return pair;
    }

    [[gnu::flatten]] PathDigest path_of(Element element) {
        struct {
            Word rnic, endpoint;
            std::optional<float> read, write, latency;
            std::optional<bool> job;
            PathState state = PathState::unjudged;
        } path;
        read_fields(element, [&](FieldReader& io) { path_fields(io, path); });
        const bool faulty = path.state == PathState::slow || path.state == PathState::broken;
        return {path.rnic, path.endpoint, path.read, path.write, path.latency, path.job, faulty};
    }

    [[gnu::flatten]] void read_settings(Element element, ReportDigest& report) {
        auto& host = report.host;
        for_members(element, [&](Key component, Element settings) {
            const auto owner = words_.word(component.text);
            for_members(settings, [&](Key name, Element value) {
                if (name.text == identity_setting::board || name.text == identity_setting::rnics) {
                    (name.text == identity_setting::board ? report.board_id : report.rnic_ids) =
                        as<Text>(value).substr(0, Words::longest_bytes);
                    return;
                }
                host.settings.push_back(
                    {owner, words_.word(name.text),
                     value.is_string() ? words_.word(as<Text>(value)) : words_.word(simdjson::minify(value))});
            });
        });
        host.settings.shrink_to_fit();
    }

    [[gnu::flatten]] PairDigest pair_of(Element element) {
        struct {
            RawText from, to;
            std::int64_t sent = 0, lost = 0, corrupt = 0;
            std::optional<float> rtt_p50, rtt_p99;
        } entry;
        read_fields(element, [&](FieldReader& io) { probe_fields(io, entry); });
        PairDigest pair{{}, {}, {}, entry.sent, entry.lost, entry.corrupt, entry.rtt_p50, entry.rtt_p99};
        name_ends(pair, entry.from.text, entry.to.text, words_);
        if (pair.lost > pair.sent) refuse("has a pair that lost more than it sent");
        return pair;
    }

    [[gnu::flatten]] FlowDigest flow_of(Element element, Ends& ends) {
        struct : FlowDigest {
            RawText from, to;
            RawField hops;
            std::optional<float> rtt_p50;
        } flow;
        read_fields(element, [&](FieldReader& io) {
            flow_fields(io, flow);
            io.defaulted(track_flow_is_back, flow.back);
        });
        if (flow.lost > flow.sent) refuse("has an entry that lost more than it sent");
        ends = {flow.from.text, flow.to.text};
        flow.rtt_us = flow.rtt_p50;
        flow.first_hop = hops_.size();
        std::size_t hops = 0;
        if (flow.hops) {
            for (const auto hop : as<Array>(flow.hops.value)) {
                if (++hops <= most_hops) hops_.push_back(hop.is_null() ? Text() : as<Text>(hop));
            }
        }
        flow.complete &= hops <= most_hops;
        flow.hop_count = std::min(hops, most_hops);
        return static_cast<FlowDigest&>(flow);
    }

    void read_flows(Element list, HostDigest& host) {
        const bool tcp = host.reports.front().command == "track";
        // Equal words are at one address.
        const auto key_of = [](const PairDigest& pair) {
            return std::array{pair.from.data(), pair.peer.data(), pair.to.data()};
        };
        std::array<std::byte, 16 << 10> room;
        std::pmr::monotonic_buffer_resource arena(room.data(), room.size());
        std::pmr::map<std::array<const char*, 3>, std::uint32_t> places(&arena);
        for (std::uint32_t at = 0; at < host.pairs.size(); ++at) places.emplace(key_of(host.pairs[at]), at);
        std::optional<Ends> last_ends;
        std::uint32_t last_pair = 0;
        hops_.clear();
        host.flows = list_of(list, [&](Element element) {
            Ends ends;
            auto flow = flow_of(element, ends);
            if (ends != last_ends) {
                PairDigest pair;
                name_ends(pair, ends.first, ends.second, words_);
                if (tcp) pair = {.peer = words_.word(ends.second)};
                const auto [place, fresh] = places.try_emplace(key_of(pair), host.pairs.size());
                if (fresh) host.pairs.push_back(pair);
                last_ends = ends;
                last_pair = place->second;
            }
            flow.pair = last_pair;
            return flow;
        });
        host.hops = words_.hops(hops_);
    }

    Words& words_;
    Text member_;             // of the report, which is being read
    std::vector<Text> hops_;  // of the report
    fmt::memory_buffer spelling_;
    PackedParts packed_;
    std::map<std::string, std::shared_ptr<const Proof>, std::less<>> proofs_;  // by their spelling
};

}  // namespace

// A peer's name may hold colons of its own.
void name_ends(PairDigest& pair, std::string_view from, std::string_view to, Words& words) {
    if (to.empty()) refuse("has an entry without 'to'");
    const auto port_word = [&](Text label) {
        return words.word(label.ends_with("/1") ? label.substr(0, label.size() - 2) : label);
    };
    const auto colon = to.rfind(':');
    pair.from = port_word(from.substr(from.rfind(':') + 1));
    pair.peer = words.word(to.substr(0, colon == Text::npos ? 0 : colon));
    pair.to = port_word(to.substr(colon + 1));
}

struct DigestReader::Parts {
    Digester digester;
    simdjson::dom::parser parser{report_limit_bytes};
    simdjson::error_code error = simdjson::SUCCESS;
};

DigestReader::DigestReader(Words& words) : parts_(new Parts{Digester(words)}) {
    if (parts_->parser.allocate(1 << 16, report_limit_depth + 1) != simdjson::SUCCESS) throw std::bad_alloc();
}

DigestReader::~DigestReader() = default;

bool DigestReader::read(std::string_view text, const std::function<void(ReportDigest)>& take) {
    Element document;
    parts_->error = parts_->parser.parse(text.data(), text.size(), false).get(document);
    if (parts_->error == simdjson::MEMALLOC) throw std::bad_alloc();
    if (parts_->error != simdjson::SUCCESS) return false;
    if (Array reports; document.get(reports) == simdjson::SUCCESS && reports.size() > 0 && reports.at(0).is_object()) {
        for (const auto report : reports) take(parts_->digester.digest(report));
    } else {
        take(parts_->digester.digest(document));
    }
    return true;
}

bool DigestReader::is_json(std::string_view text) {
    parts_->error = parts_->parser.parse(text.data(), text.size(), false).error();
    if (parts_->error == simdjson::MEMALLOC) throw std::bad_alloc();
    return parts_->error == simdjson::SUCCESS;
}

std::string DigestReader::syntax_error() const {
    return std::string("it is not valid JSON: ") + simdjson::error_message(parts_->error);
}

}  // namespace hostprobe
