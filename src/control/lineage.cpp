#include "control/lineage.hpp"

#include <re2/re2.h>

#include "base/text.hpp"
#include "checkpoint/choice.hpp"
#include "checkpoint/open_files.hpp"
#include "control/job_sources.hpp"
#include "control/resume.hpp"
#include "host/environment.hpp"
#include "query/stored_run.hpp"

namespace trainsitter {
namespace {

bool is_live(const CheckpointRecord& record) {
  const auto state = state_of_run(record.run);
  // Its watcher may not have written yet.
  return state ? *state == RunState::running : wall_now() - record.started < Seconds{30};
}

std::string shown(const Path& run) {
  const Path here = real_path(".");
  return printable((is_within(run, here) ? run.lexically_relative(here) : run).native());
}

// Those of the same command since the last that began afresh, oldest first.
std::vector<std::string> runs_to_continue(const CommandIdentity& command, const CheckpointRecords& records) {
  std::vector<const CheckpointRecord*> same;
  for (const auto& [folder, record] : records.all()) {
    if (record.command == command && !is_live(record)) same.push_back(&record);
  }
  std::ranges::sort(same, {}, &CheckpointRecord::started);
  std::vector<std::string> folders;
  for (const CheckpointRecord* const record : same) {
    if (record->is_fresh) folders.clear();
    folders.push_back(record->run);
  }
  return folders;
}

class Tracer {
 public:
  Tracer(const LineageRequest& request, const Inspection& inspection)
      : request_{request},
        inspection_{inspection},
        index_{request.checkpoints.new_index(Standing::own)},
        records_{folder_, request.runs_folder, user_state_folder()} {}

  Lineage run() && {
    if (!index_.is_shallow() || request_.use != LineageRequest::Use::none || request_.own_run) records_.refresh();
    CheckpointRecord& record = lineage_.record;
    const auto own = request_.own_run ? records_.all().find(real_path(*request_.own_run)) : records_.all().end();
    if (own != records_.all().end()) {
      record = own->second;
      if (request_.yields_to_later_runs) lineage_.refusal = later_run_in_its_place();
      if (lineage_.refusal) return lineage_;
    } else {
      record = {request_.command, real_path(folder_), wall_now(), request_.is_fresh || request_.resume_from};
      record.sources = sum_sources(request_.command.words);
      // A job that is told of no checkpoint, in a folder that nobody has named, begins anew.
      record.is_fresh |= index_.is_shallow() && request_.use == LineageRequest::Use::none;
      if (!record.is_fresh) record.continues = runs_to_continue(request_.command, records_);
      if (index_.is_shallow() && !record.continues.empty()) insist_on_same_job();
    }
    const bool is_new = record.run.empty();
    if (request_.use == LineageRequest::Use::none || (is_new && record.is_fresh)) return lineage_;
    add_claimed(index_, inheritance_of(record, records_).claims);
    if (!index_.knows_a_place()) return lineage_;
    ResumeRequest scan = request_.resume;
    scan.job_has_ended = request_.use == LineageRequest::Use::watches;
    lineage_.resume = scan_for_resume(index_, scan);
    if (lineage_.resume.unreadable) return lineage_;

    const std::vector<std::size_t> all_main = main_series(index_);
    mark();
    const std::vector<std::size_t> continued = main_series(index_);
    const std::vector<std::size_t>& candidates = continued.empty() ? all_main : continued;
    const auto writer = is_new && !scan.job_has_ended ? live_writer_of(candidates) : std::nullopt;
    lineage_.has_other_writer = is_new && (writer || live_writer_of(all_main));
    if (writer) {
      record.continues.clear();
      return without_one(*writer);
    }
    if (const auto objection = is_new && !index_.is_shallow() ? adopt(candidates, !continued.empty()) : std::nullopt;
        objection && continued.empty())
      return without_one(*objection);
    if (request_.use == LineageRequest::Use::resumes) choose(!continued.empty());
    return lineage_;
  }

 private:
  std::optional<std::string> later_run_in_its_place() const {
    const CheckpointRecord& record = lineage_.record;
    std::map<std::string, Time> last_saves;
    for (const Claim& claim : claims_that_stand(record.claims))
      last_saves[claim.series] = std::max(last_saves[claim.series], claim.written);
    for (const auto& [folder, other] : records_.all()) {
      for (const Claim& claim : claims_that_stand(other.claims)) {
        const auto own = last_saves.find(claim.series);
        if (folder != record.run && claim.basis >= Basis::inferred && own != last_saves.end() &&
            claim.written > own->second && is_present(claim.path))
          return fmt::format("{} has since saved {}, which the job might overwrite; resume that run, or add --force",
                             shown(folder), shown(claim.path));
      }
    }
    return std::nullopt;
  }

  // Nobody has asked for an old checkpoint, so only an interrupted run of the very same job is taken up.
  void insist_on_same_job() {
    CheckpointRecord& record = lineage_.record;
    const CheckpointRecord& last = records_.all().at(record.continues.back());
    const RunRecord earlier = read_run_record(last.run).value_or(RunRecord{});
    const bool has_finished = earlier.state == RunState::finished || earlier.progress.finished;
    const auto changed = changed_source(last);
    if (!has_finished && !changed) return;
    const std::vector<Claim> claims = claims_that_stand(inheritance_of(record, records_).claims);
    const auto newest = std::ranges::find_if(claims.rbegin(), claims.rend(), is_present, &Claim::path);
    if (newest != claims.rend()) {
      const std::string why = has_finished ? "has finished" : "ran before " + shown(*changed) + " was changed";
      lineage_.resume.notes = {
          {"resume", fmt::format("the job starts anew, since {} {}; to go on with that, add --resume-from {}",
                                 shown(last.run), why, shown(Path{newest->path}.parent_path()))}};
    }
    record.continues.clear();
    record.is_fresh = true;
  }

  void mark() {
    const CheckpointRecord& record = lineage_.record;
    // Only a run that goes on can have written what has not been judged.
    Provenance provenance{folder_, record.run.empty() ? Time::max() : record.started,
                          inheritance_of(record, records_).claims};
    provenance.set_rivals(rival_claims(record, records_, false));
    provenance.mark(index_);
  }

  std::string series_of(std::size_t series) const { return namer_.claim_on(index_.at({series, 0}), {}).series; }

  const CheckpointRecord* other_run_in(std::size_t series, bool only_live) const {
    const std::string name = series_of(series);
    for (const auto& [folder, other] : records_.all()) {
      if (only_live ? !is_live(other) : other.command == request_.command) continue;
      // A later save may have taken the place of each that it wrote.
      const auto still_stands = [&](const Claim& claim) {
        if (claim.series != name || claim.basis == Basis::adopted) return false;
        const auto status = file_status(claim.path);
        return only_live ||
               (status && (S_ISDIR(status->st_mode) || modified_time(*status) < claim.written + Seconds{1}));
      };
      if (std::ranges::any_of(claims_that_stand(other.claims), still_stands)) return &other;
    }
    return nullptr;
  }

  std::optional<std::string> live_writer_of(std::span<const std::size_t> all_series) const {
    for (const std::size_t series : all_series) {
      if (const CheckpointRecord* const other = other_run_in(series, true))
        return fmt::format("{} is still writing those in {}", shown(other->run), folder_of(series));
      for (const CheckpointPlace place : index_.places_in(series, Standing::foreign)) {
        if (!index_.has_settled(place)) return "something is still writing " + printable(index_.at(place).path);
      }
    }
    if (all_series.empty()) return std::nullopt;
    // A trainer keeps its event file open between its saves.
    const Path real = real_path(index_.at({all_series[0], 0}).folder());
    for (const auto& [path, pid] : files_open_for_writing()) {
      if (path.contains(".tfevents.") && is_within(path, real) && !is_within(path, real_path(request_.runs_folder)))
        return fmt::format("process {} is still training in {}", pid, folder_of(all_series[0]));
    }
    return std::nullopt;
  }

  std::string folder_of(std::size_t series) const { return printable(index_.at({series, 0}).folder().native()); }

  // Returns why not. Unnumbered ones, such as "last.ckpt", go with the numbered series beside them.
  std::optional<std::string> adopt(std::span<const std::size_t> all_series, bool are_continued) {
    int numbered = 0;
    // With only a log to go by, the other run may be the very one that is watched.
    const bool knows_command = !request_.command.words.empty();
    for (const std::size_t series : all_series) {
      if (const CheckpointRecord* const other = knows_command ? other_run_in(series, false) : nullptr)
        return fmt::format("those in {} were written by another command, in {}", folder_of(series), shown(other->run));
      const std::optional<CheckpointName>& name = index_.at({series, 0}).name;
      numbered += name && !name->counts_saves ? 1 : 0;
    }
    if (!are_continued && !all_series.empty() && purpose_of(index_, all_series[0]) == Purpose::by_product)
      return fmt::format("{} is not what a job resumes from", printable(index_.at({all_series[0], 0}).path));
    const auto is_elsewhere = [&](std::size_t series) { return folder_of(series) != folder_of(all_series[0]); };
    if (!are_continued && (std::ranges::any_of(all_series, is_elsewhere) || numbered > 1))
      return fmt::format("{} holds several series, and none is known to be this command's",
                         printable(folder_.native()));
    for (const std::size_t series : all_series)
      lineage_.record.claims.push_back({"", series_of(series), wall_now(), Basis::adopted});
    mark();
    return std::nullopt;
  }

  Lineage without_one(const std::string& why) {
    if (request_.use == LineageRequest::Use::resumes)
      lineage_.resume.notes = {
          {"resume", fmt::format("the job is given no checkpoint, since {}; --resume-from PATH gives it one", why)}};
    return lineage_;
  }

  void choose(bool continues) {
    const CheckpointRecord& record = lineage_.record;
    const ResumeSources sources{record.run, inheritance_of(record, records_).spare};
    Resume& resume = lineage_.resume = choose_and_clear(index_, request_.resume, sources, inspection_);
    if (const auto changed = record.run.empty() ? std::nullopt : changed_source(record))
      resume.notes.push_back({"resume", shown(*changed) + " has been changed since the run began"});
    if (resume.unreadable || !record.run.empty()) return;
    if (!resume.checkpoint) {
      if (!index_.places().empty())
        resume.notes.push_back({"resume", fmt::format("the job is given no checkpoint, since none in {} is good",
                                                      printable(folder_.native()))});
      return;
    }
    const std::string why =
        continues || sources.spare
            ? fmt::format("it continues {}, which had the same command", shown(record.continues.back()))
            : "that is the newest of the only series there, which no other command is known to have written";
    resume.notes.push_back({"resume", fmt::format("the job is given {}, since {}; --fresh gives it none",
                                                  shown(resume.checkpoint->path), why)});
  }

  const LineageRequest& request_;
  const Inspection& inspection_;
  CheckpointIndex index_;
  Path folder_ = index_.path();
  CheckpointRecords records_;
  Provenance namer_{folder_, {}, {}};
  Lineage lineage_;
};

}  // namespace

CommandIdentity identity_of(std::vector<std::string> masked_command, const Path& directory) {
  // Each node of one job may have a supervisor of its own, and its ranks meet elsewhere at each start.
  static const RE2 of_node{
      R"(--((node|machine)[-_]rank|(master|main[-_]process)[-_](addr|ip|port)|rdzv[-_](id|endpoint))(=.*)?)"};
  for (std::size_t at = 0; at < masked_command.size(); ++at) {
    if (!RE2::FullMatch(masked_command[at], of_node)) continue;
    if (!masked_command[at].contains('=') && at + 1 < masked_command.size()) masked_command[at + 1].clear();
    masked_command[at].clear();
  }
  return as_stored({std::move(masked_command), real_path(directory), own_variable("SLURM_ARRAY_TASK_ID").value_or("")});
}

Result<Lineage> trace_lineage(const LineageRequest& request, const Inspection& inspection) {
  Lineage lineage =
      request.checkpoints.folder || request.checkpoints.finds_folder ? Tracer{request, inspection}.run() : Lineage{};
  if (lineage.refusal) return fail("{}", *lineage.refusal);
  if (!request.resume_from || lineage.resume.checkpoint || lineage.resume.unreadable) return lineage;
  const auto named = newest_at(*request.resume_from, inspection);
  if (!named) return fail("--resume-from: {}", named.error().message);
  lineage.resume = {*named,
                    {{"resume", fmt::format("the job is given {}, as --resume-from asks", shown(named->path))}}};
  return lineage;
}

bool join_folder(const Path& run, const Lineage& lineage, const Path& runs_folder, bool is_named) {
  const CheckpointRecord& own = lineage.record;
  if (run.empty() || own.folder.empty()) return false;
  if (own.run.empty()) std::ignore = begin_checkpoint_record(run, own, user_state_folder());
  if (!is_named) return false;
  // Of two that start together, at least one sees the other.
  CheckpointRecords records{own.folder, runs_folder, user_state_folder()};
  records.refresh();
  return lineage.has_other_writer || std::ranges::any_of(records.all(), [&](const auto& entry) {
           return entry.first != real_path(run) && is_live(entry.second);
         });
}

}  // namespace trainsitter
