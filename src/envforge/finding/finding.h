/* A finding is a cause with its evidence and its fix. Doctor, audit, build and verify all report these. */
#ifndef EF_FINDING_FINDING_H
#define EF_FINDING_FINDING_H

#include "base/encoding.h"

typedef enum {
    EF_CAUSE_NONE,
    EF_CAUSE_DRIVER_TOO_OLD,
    EF_CAUSE_DRIVER_MISMATCH,
    EF_CAUSE_NO_DEVICE,
    EF_CAUSE_HARDWARE_FAULT,
    EF_CAUSE_ARCH_NOT_IN_BINARY,
    EF_CAUSE_ARCH_UNSUPPORTED_BY_TOOLKIT,
    EF_CAUSE_PTX_TOO_NEW,
    EF_CAUSE_HOST_COMPILER_UNSUPPORTED,
    EF_CAUSE_TOOL_MISSING,
    EF_CAUSE_LIBRARY_MISSING,
    EF_CAUSE_LIBRARY_MIXED,
    EF_CAUSE_LIBRARY_DAMAGED,
    EF_CAUSE_CUDNN_ARCH_UNSUPPORTED,
    EF_CAUSE_CPU_ONLY_BUILD,
    EF_CAUSE_FRAMEWORK_MISSING,
    EF_CAUSE_FRAMEWORK_MISMATCH,
    EF_CAUSE_FRAMEWORK_BUG,
    EF_CAUSE_PACKAGE_MISMATCH,
    EF_CAUSE_SOURCE_INCOMPATIBLE,
    EF_CAUSE_FEATURE_NOT_BUILT,
    EF_CAUSE_ENGINE_INCOMPATIBLE,
    EF_CAUSE_DISTRIBUTED_TIMEOUT,
    EF_CAUSE_USER_CODE,
    EF_CAUSE_OUT_OF_MEMORY,
    EF_CAUSE_HOST_MEMORY,
    EF_CAUSE_EVAL_BAD_PARAM,
    EF_CAUSE_ILLEGAL_ACCESS,
    EF_CAUSE_WRONG_RESULTS,
    EF_CAUSE_LOSS_NOT_FINITE,
    EF_CAUSE_BAD_CONFIG,
    EF_CAUSE_BAD_LABELS,
    EF_CAUSE_BAD_IMAGES,
    EF_CAUSE_FILE_MISSING,
    EF_CAUSE_HANG,
    EF_CAUSE_CRASH,
    EF_CAUSE_UNKNOWN,
    /* Only an audit finds the causes below. */
    EF_CAUSE_MISSING_RUNTIME,
    EF_CAUSE_SHADOWED,
    EF_CAUSE_WRONG_ARCHITECTURE,
    EF_CAUSE_TOO_OLD,
    EF_CAUSE_UNSUPPORTED_GPU,
    EF_CAUSE_COUNT
} ef_cause;

/* The documented id, such as "driver-too-old". It is NULL for EF_CAUSE_NONE. */
const char *ef_cause_id(ef_cause cause);

/* The word that `audit --json` documents as "kind". */
const char *ef_cause_audit_kind(ef_cause cause);

/* Gives EF_CAUSE_NONE for NULL, and for a text that is not an id. */
ef_cause ef_cause_with_id(const char *id);

typedef struct {
    ef_cause cause;
    const char *summary; /* one sentence for people */
    const char *fix;
    const char *subject; /* in an audit, the file or library that is at fault; or NULL */
    ef_strings evidence; /* printable lines */
    const char *confirm; /* a command whose output would settle a likely cause; or NULL */
    const char *link;    /* the address of a known defect; or NULL */
    bool established;    /* false when the cause is only likely */
    bool unsure_fix;     /* the evidence does not show that the fix is enough */
    bool warning;        /* the program may have continued */
} ef_finding;

typedef EF_LIST(ef_finding) ef_findings;

/* The returned pointer is valid until the next finding is added. */
ef_finding *ef_add_finding(ef_arena *arena, ef_findings *findings, ef_cause cause, bool established,
                           const char *summary, const char *fix);

/* False for "unknown" and "user-code", which say little that the program's own message does not. */
bool ef_cause_is_specific(ef_cause cause);

/* Gives the first finding, or NULL when there is none or its cause is not specific. */
const ef_finding *ef_known_finding(const ef_findings *findings);

#define EF_ADD_EVIDENCE(arena, finding, ...)                                                                 \
    EF_PUSH(arena, &(finding)->evidence, ef_printable(arena, ef_format(arena, __VA_ARGS__)))

#endif
