#include "formats/state/state.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>

#include "base/files/files.hpp"
#include "model/host/labels.hpp"

namespace hostprobe {

namespace {

namespace fs = std::filesystem;

constexpr int topic_version = 1;
constexpr std::size_t size_limit_bytes = 16 << 20;
constexpr std::chrono::seconds longest_wait{1};

struct LaterVersion : std::runtime_error {
    LaterVersion() : std::runtime_error("a later release wrote it, and it is left as it is") {}
};

void file_fields(Codec& io, const TopicFile& topic, const Codec::Coder& content) {
    const auto own_format = "hostprobe-state-" + topic.name;
    auto format = own_format;
    int version = topic_version;
    io.required("format", format);
    if (format != own_format) throw std::runtime_error("it holds something else");
    io.required("version", version);
    if (version > topic_version) throw LaterVersion();
    // The first release wrote null for a topic that it had dropped.
    if (auto inner = io.field("content"); !inner.is_null()) content(inner);
}

// Whoever can open a lock can hold it, so this one opens only to those who may write the folder.
fs::path lock_in(const fs::path& folder) {
    auto path = folder / ".lock";
    if (struct stat outer{}; ::mkdir(path.c_str(), 0700) == 0 && ::stat(folder.c_str(), &outer) == 0) {
        const Descriptor made(::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        const bool same_group = ::fchown(made.get(), ::geteuid() == 0 ? outer.st_uid : ::geteuid(), outer.st_gid) == 0;
        ::fchmod(made.get(), 0700 | (same_group && (outer.st_mode & S_IWGRP) != 0 ? 050 : 0) |
                                 ((outer.st_mode & S_IWOTH) != 0 ? 005 : 0));
    }
    return path;
}

// The writer holds the folder's lock, so one draft name serves, and a kill leaves at most one draft behind.
int replace(const fs::path& file, std::string_view text) {
    const auto draft = file.string() + ".new";
    ::unlink(draft.c_str());
    const Descriptor output(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    int error = output.get() < 0 ? errno : write_all(output.get(), text);
    if (error == 0 && ::rename(draft.c_str(), file.c_str()) != 0) error = errno;
    if (error != 0) ::unlink(draft.c_str());
    return error;
}

}  // namespace

std::string State::text_of(const TopicFile& topic, const Codec::Coder& content) {
    return write_json(coder_of([&](Codec& io) { file_fields(io, topic, content); }));
}

bool State::may_read(const TopicFile& topic) const {
    return !topic.perishable || ::eaccess(folder_.c_str(), W_OK) == 0;
}

State::Kept State::read(const TopicFile& topic, const Codec::Coder& content) {
    const auto file = file_of(topic);
    try {
        std::error_code ignored;
        if (!fs::exists(file, ignored)) return Kept::nothing;
        if (!fs::is_regular_file(file, ignored)) throw std::runtime_error("it is not a file");
        read_json(read_input_file(file, size_limit_bytes), [&](Codec& io) { file_fields(io, topic, content); });
        return Kept::usable;
    } catch (const std::exception& error) {
        note(fmt::format("{} cannot be used: {}", file.string(), error.what()));
        return dynamic_cast<const LaterVersion*>(&error) != nullptr ? Kept::later_version : Kept::damaged;
    }
}

std::optional<Locks> State::lock(const TopicFile& topic) {
    std::error_code error;
    fs::create_directories(folder_, error);
    auto held = error ? std::nullopt : lock_folders({lock_in(folder_)}, Clock::now() + longest_wait);
    if (!held) cannot_write(topic, error ? error.message() : "another process keeps it locked");
    return held;
}

bool State::write(const TopicFile& topic, std::string_view text) {
    const int error = replace(file_of(topic), text);
    if (error != 0) cannot_write(topic, std::strerror(error));
    return error == 0;
}

void State::cannot_write(const TopicFile& topic, std::string_view cause) {
    if (topic.perishable) ::unlink(file_of(topic).c_str());
    note(fmt::format("nothing can be kept in {}: {}. See --state-dir", folder_.string(), cause));
}

void State::note(const std::string& why) {
    const std::lock_guard lock(notes_mutex_);
    add_once(notes_, why);
}

void State::note_damage(const TopicFile& topic, std::function<void()> renew) {
    const std::lock_guard lock(notes_mutex_);
    renewals_[topic.name] = std::move(renew);
}

void State::renew_damaged() {
    std::unique_lock lock(notes_mutex_);
    const auto renewals = std::exchange(renewals_, {});
    lock.unlock();
    for (const auto& [topic, renew] : renewals) renew();
}

std::vector<NotChecked> State::take_notes() {
    const std::lock_guard lock(notes_mutex_);
    std::vector<NotChecked> gaps;
    for (auto& why : std::exchange(notes_, {}))
        gaps.push_back({Test::state, Reason::unreadable, "changes between runs", std::move(why)});
    return gaps;
}

}  // namespace hostprobe
