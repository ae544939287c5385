/* What `init`, `setup` and `add` decide for a manifest with Python packages. */
#ifndef EF_OPS_PACKAGES_H
#define EF_OPS_PACKAGES_H

#include "ops/manifest_options.h"

/* Moves what the files list into the caller's own copy of the options. See ef_read_requirement_files. */
bool ef_take_package_files(ef_project *p, ef_manifest_options *o, bool only_asking);

/* Fails, without the network, if no build of the packages' framework fits a request of the manifest. */
bool ef_check_packages(ef_project *p, const ef_request *request);

/* The version for a manifest's "python": that of a Python on this machine which suits the best builds. NULL
 * if the manifest has a version already, or if the choice is better left to `lock`. */
const char *ef_suggest_python(ef_project *p);

#endif
