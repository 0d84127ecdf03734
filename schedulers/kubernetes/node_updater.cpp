#include "schedulers/kubernetes/node_updater.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/history/period.hpp"

namespace hostprobe {
namespace {

using Json = nlohmann::json;

constexpr auto condition_type = "RDMAUnhealthy";
constexpr auto hard_effect = "NoSchedule";
constexpr auto soft_effect = "PreferNoSchedule";

bool has_taint_with(const Json& node, const char* effect) {
    const auto taints = node.at("spec").value("taints", Json::array());
    return std::any_of(taints.begin(), taints.end(),
                       [&](const Json& taint) { return taint.at("key") == taint_key && taint.at("effect") == effect; });
}

// "pcie.link_degraded" gives "PcieLinkDegraded".
std::string reason_for(const NodeHealth& health) {
    if (health.verdict == Verdict::pass) return "Healthy";
    if (health.verdict == Verdict::unknown) return health.gpu_driver_advice.empty() ? "NotTested" : "GpuDriverUnusable";
    if (health.findings.empty()) return "WaitsForPerson";
    std::string reason;
    bool starts_word = true;
    for (const unsigned char letter : health.findings.front().code.name()) {
        const bool parts_words = std::isalnum(letter) == 0;
        if (!parts_words) reason += static_cast<char>(starts_word ? std::toupper(letter) : letter);
        starts_word = parts_words;
    }
    return reason;
}

}  // namespace

NodeUpdater::NodeUpdater(ApiClient& api, std::string node, const KubernetesSettings& settings, const GateSettings& gate,
                         Log log)
    : api_(api),
      name_(std::move(node)),
      path_("/api/v1/nodes/" + name_),
      settings_(settings),
      shadow_(gate.shadow),
      log_(std::move(log)),
      claims_(api, name_, settings, gate) {}

// An event that is lost must not hold up the taint.
void NodeUpdater::emit(bool warning, const std::string& reason, const std::string& message) {
    const auto now = utc_text(wall_now());
    try {
        // As the kubelet's: in `default`, and with the name for a UID, by which `kubectl describe` finds them.
        api_.post("/api/v1/namespaces/default/events",
                  {{"metadata", {{"generateName", "hostprobe-"}}},
                   {"involvedObject", {{"kind", "Node"}, {"name", name_}, {"uid", name_}}},
                   {"source", {{"component", "hostprobe"}, {"host", name_}}},
                   {"type", warning ? "Warning" : "Normal"},
                   {"reason", reason},
                   {"message", message},
                   {"firstTimestamp", now},
                   {"lastTimestamp", now},
                   {"count", 1}});
    } catch (const ApiError& error) {
        log_(fmt::format("the event {} is lost: {}", reason, error.what()));
    }
}

Json NodeUpdater::update_condition(Json node, NodeHealth health, const std::optional<Removal>& removal) {
    auto old = Json::object();
    for (const auto& condition : node.at("status").value("conditions", Json::array())) {
        if (condition.at("type") == condition_type) old = condition;
    }
    if (has_held_taint(node)) {
        // Later passes say nothing of why it waits, so the message stays.
        const auto said = old.value("message", "");
        const auto text = removal && removal->held        ? removal->text()
                          : said.starts_with(hold_prefix) ? said
                                                          : std::string(hold_prefix) + "see the node's events";
        health = {Verdict::fail, health.verdict == Verdict::fail ? health.findings : std::vector<Finding>{}, text};
    }
    const std::string status = health.verdict == Verdict::fail      ? "True"
                               : health.verdict == Verdict::unknown ? "Unknown"
                                                                    : "False";
    const auto reason = reason_for(health);
    const auto message = printable(health.gpu_driver_advice.empty() ? health.summary : health.gpu_driver_advice);
    const bool same_status = old.value("status", "") == status;
    const bool same_cause = same_status && old.value("reason", "") == reason;
    const auto now = Clock::now();
    // Each write of a Node goes to all who watch nodes.
    if (same_cause && old.value("message", "") == message && last_heartbeat_ &&
        now - *last_heartbeat_ < settings_.heartbeat * 0.8)
        return node;

    Json condition{{"type", condition_type},
                   {"status", status},
                   {"reason", reason},
                   {"message", message},
                   {"lastHeartbeatTime", utc_text(wall_now())}};
    if (!same_status) condition["lastTransitionTime"] = utc_text(wall_now());
    node = api_.patch(path_ + "/status", {{"status", {{"conditions", Json::array({condition})}}}});
    last_heartbeat_ = now;
    const bool alarm =
        health.verdict == Verdict::fail || health.verdict == Verdict::warn || !health.gpu_driver_advice.empty();
    if (!same_cause && (alarm || !old.empty())) emit(health.verdict != Verdict::pass, reason, message);
    return node;
}

// NoSchedule would keep a driver's pod from returning, and without it the node could never pass again. A node that
// waits for a person needs no pass to lose its taint, and may corrupt data.
const char* NodeUpdater::effect_for(const Json& node, TaintState state) const {
    const auto labels = node.at("metadata").value("labels", Json::object());
    const auto is_set = [&](const std::string& label) { return labels.contains(label); };
    return state != TaintState::held && std::ranges::any_of(settings_.soft_taint_labels, is_set) ? soft_effect
                                                                                                 : hard_effect;
}

// A patch replaces the whole list of taints, so it holds only if nobody has changed the node since it was read.
Json NodeUpdater::set_taint(const Json& node, TaintState wanted) {
    auto taints = Json::array();
    for (const auto& taint : node.at("spec").value("taints", Json::array())) {
        if (taint.at("key") != taint_key) taints.push_back(taint);
    }
    if (wanted == TaintState::tainted || wanted == TaintState::held)
        taints.push_back({{"key", taint_key}, {"effect", effect_for(node, wanted)}});
    if (wanted == TaintState::held) taints.back()["value"] = held_taint_value;
    return api_.patch(path_, {{"metadata", {{"resourceVersion", node.at("metadata").at("resourceVersion")}}},
                              {"spec", {{"taints", taints}}}});
}

void NodeUpdater::keep(const Removal& removal, bool goes_on) {
    const auto untaint = fmt::format("kubectl taint node {} {}-", name_, taint_key);
    const auto kept = keep_(record_of(removal, Scheduler::kubernetes, name_, untaint, shadow_), goes_on);
    log_(fmt::format("{} {}: {} ({})", shadow_ ? "shadow mode: would taint" : "tainted", name_, removal.text(), kept));
}

TaintState NodeUpdater::update_taint(Json& node, const NodeHealth& health, const std::optional<Removal>& removal,
                                     HoldHistory& history) {
    const auto announce = [&](bool warning, const char* reason, const std::string& what) {
        log_(what);
        emit(warning, reason, what + ": " + printable(removal ? removal->text() : health.summary));
    };
    const bool tainted = has_our_taint(node);
    const auto before = has_held_taint(node) ? TaintState::held : tainted ? TaintState::tainted : TaintState::none;
    auto state = TaintState::none;
    if (before == TaintState::held) {
        claims_.claim(true, true);  // it stays even without a place
        state = before;
    } else if (shadow_) {
        if (removal) state = TaintState::shadowed;
    } else if (removal || (tainted && health.verdict == Verdict::unknown)) {
        const auto wanted = removal && removal->held ? TaintState::held : TaintState::tainted;
        state = claims_.claim(tainted, removal && removal->certain) ? wanted : TaintState::capped;
    }
    const bool out = state == TaintState::tainted || state == TaintState::held;
    if (before != (out ? state : TaintState::none) || (out && !has_taint_with(node, effect_for(node, state)))) {
        node = set_taint(node, state);
        if (!out && health.verdict <= Verdict::warn) note_automatic_return(history);
        if (has_taint_with(node, soft_effect)) {
            announce(true, "SoftTainted",
                     "the taint is only PreferNoSchedule, so that the drivers' pods can return, and jobs may still "
                     "come here");
        } else {
            announce(out, out ? "Tainted" : "TaintRemoved", out ? "the node is tainted" : "the taint is removed");
        }
    }
    if (removal && (out ? before != state : state == TaintState::shadowed && state_ != state)) keep(*removal, tainted);
    if (out && removal) note_removal(history, *removal, tainted);
    if (state == TaintState::held) note_hold(history);
    if (std::exchange(state_, state) != state) {
        if (state == TaintState::shadowed) announce(true, "WouldTaint", "shadow mode, so the node is not tainted");
        if (state == TaintState::capped) {
            announce(true, "TaintCapReached",
                     fmt::format("the node is not tainted, since the cap of {} is reached",
                                 counted(claims_.cap(), "tainted node")));
        }
    }
    if (state == TaintState::none || state == TaintState::shadowed) claims_.release();
    return state;
}

TaintState NodeUpdater::update(const NodeHealth& health, const std::optional<Removal>& removal, HoldHistory& history) {
    auto node = update_condition(api_.get(path_), health, removal);
    if (!settings_.taint) return TaintState::none;
    const auto state = update_taint(node, health, removal, history);
    if (state == TaintState::held) update_condition(node, health, removal);
    return state;
}

}  // namespace hostprobe
