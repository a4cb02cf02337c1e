/// Enters a batch one event at a time, for the features that must see each: the log, time in calls or bytes,
/// and triggers on the heap's size. A recording without them never comes here.
#pragma once

struct collector;

void stepwise_enter_batch(struct collector *collector);
