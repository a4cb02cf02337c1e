/// Writes the keys of `resident` that are about RAM outside the processes' RSS: the footprint, the files in
/// RAM, and the account of the cgroup.
#include "query/footprint.h"
#include "views/json/document.h"

static void write_file(struct json_writer *json, const struct query *query, const struct ram_file *file)
{
	json_begin_object(json, NULL);
	json_put_text(json, "kind", ram_file_kind_names[file->kind].key);
	json_put_text(json, "name", profile_text(query->profile, file->name));
	json_put_count(json, "bytes", file->bytes);
	json_put_count(json, "unmapped", file->unmapped_bytes);
	json_put_integer(json, "pid", file->pid);
	json_put_text(json, "command", profile_text(query->profile, file->program));
	if (ram_file_maker(query, file))
		json_put_text(json, "function",
			      stacks_label(query->stacks, ram_file_maker(query, file))->name);
	else
		json_put_null(json, "function");
	json_end_object(json);
}

static void write_cgroup(struct json_writer *json, const struct profile *profile)
{
	const struct cgroup_account *account = &profile->cgroup_account;
	if (!cgroup_account_total(account)) {
		json_put_null(json, "cgroup");
		return;
	}
	json_begin_object(json, "cgroup");
	json_put_time(json, "time", profile, account->time);
	json_put_count(json, "total", cgroup_account_total(account));
	for (int part = 0; part < CGROUP_PART_COUNT; part++)
		json_put_count(json, cgroup_part_names[part].key, account->parts[part]);
	json_end_object(json);
}

void write_footprint(struct json_writer *json, const struct query *query)
{
	const struct profile *profile = query->profile;
	if (profile->footprint.bytes) {
		json_put_count(json, "footprint", profile->footprint.bytes);
		json_put_time(json, "footprint_time", profile, profile->footprint.time);
		json_put_count(json, "footprint_untraced", profile->footprint.untraced_bytes);
	} else {
		json_put_null(json, "footprint");
	}
	json_begin_list(json, "ram_files");
	ARRAY_EACH(file, &profile->ram_files)
		write_file(json, query, file);
	json_end_list(json);
	write_cgroup(json, profile);
}
