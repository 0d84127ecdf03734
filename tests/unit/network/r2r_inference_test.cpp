#include <doctest/doctest.h>
#include <rapidcheck.h>

#include <random>
#include <utility>

#include "tomography/r2r/diagnose.hpp"
#include "tomography/r2r/probe_log.hpp"

namespace hostprobe {
namespace {

using Names = std::vector<std::string>;

// Ports on switches, probed as the worker does it, but with no clock and no driver.
struct TestHost {
    struct Wire {
        int network = 0;
        std::string peer;
        double loss_out = 0;
        double loss_in = 0;
        double from = 0;  // when its loss begins and ends, in seconds
        double until = 1e9;
        bool loses_large = false;
        float delay_us = 0;
        float queue_us = 0;  // the mean wait, from `from` on
        std::string subnet;
        int link_losses = 0;
    };

    TestHost(int ports, std::uint64_t seed) : wires(ports), noise(seed) {}

    bool crosses(const Wire& from, const Wire& to, bool large, double time) {
        const auto drops = [&](const Wire& wire, double share) {
            return time >= wire.from && time < wire.until &&
                   ((large && wire.loses_large) || std::bernoulli_distribution(share)(noise));
        };
        return from.network == to.network && !drops(from, from.loss_out) && !drops(to, to.loss_in);
    }

    Assessment run(double seconds = 5) {
        R2rEvidence evidence{.main_test = !continuous, .continuous = continuous};
        ProbeLog log(continuous ? std::optional<Clock::duration>(std::chrono::minutes(1)) : std::nullopt);
        std::vector<ProbeLog::Source> sources;
        const int count = static_cast<int>(wires.size());
        for (int from = 0; from < count; ++from) {
            evidence.ends.push_back(
                {"n" + std::to_string(from), 1, wires[from].peer, "", wires[from].subnet, infiniband});
            for (int to = 0; to < count && wires[from].peer.empty(); ++to) {
                if (to == from) continue;
                evidence.pairs.push_back({.from = from, .to = to, .answered_before = remembered});
                const std::uint64_t stream = sources.size();
                sources.push_back({stream});
                log.open(stream);
                log.add(outcomes_of(stream, from, to, seconds));
            }
        }
        log.summarise(sources, std::vector<Clock::time_point>(count, last_heard), evidence);
        for (int end = 0; end < count; ++end) evidence.ends[end].link_losses = wires[end].link_losses;
        Assessment assessment;
        diagnose_r2r({.name = "h"}, settings, evidence, assessment);
        return assessment;
    }

    std::vector<ProbeOutcome> outcomes_of(std::uint64_t stream, int from, int to, double seconds) {
        const double step = (wires.size() - 1) / (continuous ? 20.0 : 250.0);
        std::vector<ProbeOutcome> outcomes;
        bool answered = false;
        for (std::uint32_t sequence = 1; sequence * step < seconds; ++sequence) {
            const double time = (sequence - 1.0 * to / wires.size()) * step;
            const auto sent = Clock::time_point() + std::chrono::duration_cast<Clock::duration>(Seconds(3600 + time));
            auto& outcome = outcomes.emplace_back(ProbeOutcome{stream, sent, sequence});
            outcome.large = (sequence + stream) % 2 == 0;
            outcome.fate = ProbeFate::lost_out;
            if (!crosses(wires[from], wires[to], outcome.large, time)) continue;
            outcome.fate = ProbeFate::lost_back;
            if (!crosses(wires[to], wires[from], outcome.large, time)) continue;
            outcome.fate = ProbeFate::answered;
            outcome.excuses_gap = !std::exchange(answered, true);
            outcome.device_clocks = true;
            outcome.rtt_us =
                3 + wires[from].delay_us + wires[to].delay_us + std::exponential_distribution(0.01F)(noise);
            for (const int end : {from, to}) {
                if (wires[end].queue_us > 0 && time >= wires[end].from)
                    outcome.rtt_us += wires[end].queue_us * std::uniform_real_distribution(0.1F, 1.9F)(noise);
            }
        }
        return outcomes;
    }

    std::vector<Wire> wires;
    std::mt19937_64 noise;
    R2rSettings settings;
    Clock::time_point last_heard;
    bool remembered = false;
    bool infiniband = false;
    bool continuous = false;
};

std::string said(const Assessment& assessment) {
    std::string words;
    for (const auto& finding : assessment.findings) {
        if (finding.severity == Severity::info) continue;
        words += (words.empty() ? "" : "; ") + std::string(finding.code.name());
        for (const auto& suspect : finding.suspects) words += " " + suspect.name();
    }
    return words;
}

TEST_CASE("one bad wire among three or more is named alone, with the way in which it is bad") {
    CHECK(rc::check([](std::uint64_t seed) {
        TestHost test_host(*rc::gen::inRange(3, 9), seed);
        const int bad = static_cast<int>(seed % test_host.wires.size());
        auto& wire = test_host.wires[bad];
        const auto code = *rc::gen::elementOf(Names{"silent", "one_way", "lossy", "loses_large", "flapping", "slow"});
        if (code == "silent" || code == "flapping") wire.loss_in = wire.loss_out = 1;
        if (code == "silent") wire.from = *rc::gen::inRange(0, 4);
        if (code == "flapping") std::tie(wire.from, wire.until) = std::pair(1, 2);
        if (code == "one_way") (seed / 16 % 2 == 0 ? wire.loss_in : wire.loss_out) = 1;
        if (code == "lossy") wire.loss_in = *rc::gen::element(0.02, 0.1, 0.5);
        wire.loses_large = code == "loses_large";
        wire.delay_us = code == "slow" ? 2000 : 0;
        const auto assessment = test_host.run();
        RC_ASSERT(said(assessment) == "wire." + code + " wire:n" + std::to_string(bad) + "/1");
        RC_ASSERT(assessment.verdict() == Verdict::fail);
    }));
}

TEST_CASE("rails of two or more ports, with a stray loss now and then, are healthy") {
    CHECK(rc::check([](std::uint64_t seed, bool continuous) {
        const int rails = *rc::gen::inRange(1, 4);
        TestHost test_host(2 * rails + *rc::gen::inRange(0, 3), seed);
        test_host.continuous = continuous;
        for (int port = 0; port < std::ssize(test_host.wires); ++port)
            test_host.wires[port] = {port % rails, "", 2e-5, 2e-5};
        RC_ASSERT(test_host.run(continuous ? 70 : 5).verdict() == Verdict::pass);
    }));
}

TEST_CASE("of two ports, either may be at fault") {
    TestHost test_host(2, 1);
    test_host.wires[1].loss_out = 0.02;
    CHECK(said(test_host.run()) == "wire.lossy wire:n0/1 wire:n1/1");
    test_host.wires[1].loss_out = 1;
    CHECK(test_host.run().verdict() == Verdict::unknown);
    test_host.remembered = true;
    CHECK(said(test_host.run()) == "wire.one_way wire:n0/1 wire:n1/1");
}

TEST_CASE("a port that has lost its link is flapping, even if it ends the test unable to receive") {
    TestHost test_host(5, 1);
    test_host.wires[3] = {.loss_in = 1, .from = 3};
    CHECK(said(test_host.run()) == "wire.one_way wire:n3/1");
    test_host.wires[3].link_losses = 3;
    CHECK(said(test_host.run()) == "wire.flapping wire:n3/1");
}

TEST_CASE("probes that a third host sends do not make a silent pair one-way") {
    TestHost test_host(2, 1);
    test_host.wires[1] = {.loss_out = 1, .loss_in = 1, .from = 1};
    test_host.last_heard = Clock::time_point::max();
    CHECK(said(test_host.run()) == "wire.silent wire:n0/1 wire:n1/1");
}

TEST_CASE("a test that reaches no live peer fails, and one lost peer among others warns") {
    TestHost test_host(4, 1);
    for (const int port : {2, 3}) test_host.wires[port] = {.network = 1, .peer = "b"};
    CHECK(said(test_host.run()) == "wire.unreachable host:b switch:h/n0");
    CHECK(test_host.run().verdict() == Verdict::fail);
    test_host.wires.push_back({.peer = "c"});
    CHECK(said(test_host.run()) == "wire.peer host:b");
    CHECK(test_host.run().verdict() == Verdict::warn);
}

TEST_CASE("all pairs failing together is the switch only if they are declared or have answered before") {
    TestHost test_host(5, 1);
    for (int port = 0; port < 5; ++port) test_host.wires[port].network = port;
    CHECK(said(test_host.run()).empty());
    test_host.settings.one_rail = true;
    CHECK(said(test_host.run()) == "switch.silent switch:h/n0");
    test_host.settings.one_rail = false;
    test_host.remembered = true;
    CHECK(said(test_host.run()) == "switch.silent switch:h/n0");
}

TEST_CASE("ports of one subnet that have never reached each other are untested, not bad") {
    for (const int ports : {6, 7}) {
        TestHost test_host(ports, 1);
        for (int port = 0; port < ports; ++port)
            test_host.wires[port] = {.network = port < 4 ? 0 : port,
                                     .subnet = port < 4 ? "10.0.0.0/24" : "10.9.0.0/24"};
        CHECK(said(test_host.run()).empty());
        CHECK(test_host.run().verdict() == Verdict::unknown);
        test_host.continuous = true;
        CHECK(test_host.run(20).verdict() == Verdict::pass);
    }
}

TEST_CASE("an InfiniBand port on a fabric that looks like the others' fails only if it has answered before") {
    TestHost test_host(9, 1);
    test_host.infiniband = true;
    test_host.wires[8].network = 1;
    CHECK(said(test_host.run()) == "wire.silent wire:n8/1");
    CHECK(test_host.run().verdict() == Verdict::warn);
    test_host.remembered = true;
    CHECK(test_host.run().verdict() == Verdict::fail);
}

TEST_CASE("a job's queue at one port never fails its wire") {
    TestHost test_host(8, 1);
    test_host.wires[3].queue_us = 2000;
    CHECK(test_host.run().verdict() == Verdict::pass);
    test_host.wires[3].queue_us = 10'000;
    CHECK(said(test_host.run()) == "wire.slow wire:n3/1");
    CHECK(test_host.run().verdict() == Verdict::warn);
    test_host.continuous = true;
    test_host.wires[3].from = 60;
    for (const double end : {75, 85, 90, 95, 130}) CHECK(test_host.run(end).verdict() != Verdict::fail);
}

TEST_CASE("losses beside a check's streams are excused only where a reply follows") {
    const auto at = [](int seconds) { return Clock::time_point() + std::chrono::seconds(seconds); };
    ProbeLog log(std::nullopt);
    for (const std::uint64_t stream : {0, 1}) {
        log.open(stream);
        log.add({{.stream = stream, .sent = at(1), .sequence = 1, .fate = ProbeFate::answered},
                 {.stream = stream, .sent = at(2), .sequence = 2},
                 {.stream = stream, .sent = at(4), .sequence = 3}});
    }
    log.add({{.stream = 0, .sent = at(5), .sequence = 4, .fate = ProbeFate::answered}});
    log.excuse_losses_before(at(3));
    R2rEvidence evidence{.ends = {{"a"}, {"b"}}, .pairs = {{0, 1}, {1, 0}}};
    log.summarise({{0}, {1}}, {{}, {}}, evidence);
    CHECK(evidence.pairs[0].result.lost == 1);
    CHECK(evidence.pairs[1].result.lost == 2);
}

TEST_CASE("two lossy wires are two findings, and loss on all is the switch's") {
    TestHost test_host(6, 1);
    test_host.wires[1].loss_in = 0.05;
    test_host.wires[4].loss_out = 0.03;
    CHECK(said(test_host.run()) == "wire.lossy wire:n1/1; wire.lossy wire:n4/1");
    for (auto& wire : test_host.wires) wire = {.loss_out = 0.01};
    CHECK(said(test_host.run()) == "wire.lossy switch:h/n0");
}

TEST_CASE("the agent finds 1% loss in its window, and lets go of a fault that has healed") {
    TestHost test_host(8, 1);
    test_host.continuous = true;
    test_host.wires[3].loss_in = 0.01;
    CHECK(said(test_host.run(60)) == "wire.lossy wire:n3/1");
    test_host.wires[3] = {.loss_in = 0.3, .from = 20, .until = 30};
    CHECK(said(test_host.run(29)) == "wire.lossy wire:n3/1");
    CHECK(said(test_host.run(45)).empty());
    test_host.wires[3].loss_in = 1;
    CHECK(said(test_host.run(20.5)) == "wire.one_way wire:n3/1");
    for (const double end : {30.5, 30.7, 31.0}) CHECK(said(test_host.run(end)).empty());
}

TEST_CASE("a peer's bad wire is not this host's, and a lone port is judged through its peers") {
    TestHost test_host(5, 1);
    for (const int port : {1, 2}) test_host.wires[port].peer = "b";
    for (const int port : {3, 4}) test_host.wires[port].peer = "c";
    CHECK(test_host.run().verdict() == Verdict::pass);
    for (const double loss : {0.05, 1.0}) {
        test_host.wires[3] = {.peer = "c", .loss_out = loss, .loss_in = loss, .from = 1};
        const auto assessment = test_host.run();
        CHECK(said(assessment) == "wire.peer host:c");
        CHECK(assessment.verdict() == Verdict::warn);
    }
    test_host.wires[3] = {.peer = "c"};
    test_host.wires[0].loss_in = 0.05;
    CHECK(said(test_host.run()) == "wire.lossy wire:n0/1");
    test_host.wires[0] = {.loss_out = 1, .loss_in = 1, .from = 1};
    CHECK(said(test_host.run()) == "wire.silent wire:n0/1");
}

TEST_CASE("loss in the fabric does not blame wires that talk cleanly within the host") {
    TestHost test_host(8, 1);
    for (int port = 2; port < 8; ++port) test_host.wires[port] = {.peer = port < 5 ? "b" : "c", .loss_in = 0.05};
    CHECK(test_host.run().verdict() == Verdict::warn);
}

}  // namespace
}  // namespace hostprobe
