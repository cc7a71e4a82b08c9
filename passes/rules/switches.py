"""Options of ONE's optimizer that are accepted for compatibility. They rewrite nothing."""

from __future__ import annotations

from onetui.passes.catalogue import define_pass
from onetui.passes.engine.profile_data import PROFILE_PASS

define_pass(
    "disable_validation", "Changes nothing: an invalid op is always marked and left, not refused."
)
define_pass("mute_warnings", "Changes nothing: passes print no warnings.")
define_pass(PROFILE_PASS, "Records in the model's metadata which source ops each op came from.")
