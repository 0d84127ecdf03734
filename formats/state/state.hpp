#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <mutex>

#include "base/files/folder_lock.hpp"
#include "formats/json/codec.hpp"

namespace hostprobe {

constexpr std::string_view default_state_dir = "/var/lib/hostprobe";

struct TopicFile {
    std::string name;
    // It vouches for the host, so it must not outlive a change that cannot be written. It is then removed, and a
    // process that could not remove it does not read it.
    bool perishable = false;
};

// formats/state/topics.hpp has them all.
template <typename Content>
struct Topic : TopicFile {};

// What is kept between runs: one versioned JSON file for each topic. No trouble with it is ever an error; it becomes a
// note. Threads may share it.
class State {
  public:
    explicit State(std::filesystem::path folder) : folder_(std::move(folder)) {}

    // The initial value, where nothing usable was kept.
    template <typename Content>
    Content load(const Topic<Content>& topic) {
        Content content{};
        const auto kept = may_read(topic) ? read(topic, coder_of(content)) : Kept::nothing;
        if (kept == Kept::damaged) note_damage(topic, [this, topic] { update(topic, [](const Content&) {}); });
        return kept == Kept::usable ? content : Content{};
    }

    // Starts afresh each file that `load` found damaged. A healthy host may never have anything to write to it.
    void renew_damaged();

    // Lets `change` edit the content while no other process can. Says whether the file now holds the result.
    template <typename Content, typename Change>
    bool update(const Topic<Content>& topic, const Change& change) {
        const auto held = lock(topic);
        if (!held) return false;
        Content content{};
        const auto kept = read(topic, coder_of(content));
        if (kept == Kept::later_version) return false;
        if (kept == Kept::damaged) content = {};
        const auto before = kept == Kept::usable ? text_of(topic, coder_of(content)) : "";
        change(content);
        const auto text = text_of(topic, coder_of(content));
        return text == before || write(topic, text);
    }

    // Replaces the content without reading it.
    template <typename Content>
    void save(const Topic<Content>& topic, const Content& content) {
        if (const auto held = lock(topic)) write(topic, text_of(topic, coder_of(content)));
    }

    const std::filesystem::path& folder() const { return folder_; }
    std::filesystem::path file_of(const TopicFile& topic) const { return folder_ / (topic.name + ".json"); }
    std::vector<NotChecked> take_notes();

  private:
    enum class Kept { usable, nothing, damaged, later_version };

    static std::string text_of(const TopicFile& topic, const Codec::Coder& content);
    bool may_read(const TopicFile& topic) const;
    Kept read(const TopicFile& topic, const Codec::Coder& content);
    std::optional<Locks> lock(const TopicFile& topic);
    bool write(const TopicFile& topic, std::string_view text);
    void cannot_write(const TopicFile& topic, std::string_view cause);
    void note(const std::string& why);
    void note_damage(const TopicFile& topic, std::function<void()> renew);

    std::filesystem::path folder_;
    std::mutex notes_mutex_;
    std::vector<std::string> notes_;
    std::map<std::string, std::function<void()>> renewals_;  // by topic
};

}  // namespace hostprobe
