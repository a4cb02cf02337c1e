/// The name of Capstone's library, for those who need none of its headers.
#pragma once

/// Only this version has the structures that the decoder was compiled with.
extern const char decoder_library[];
