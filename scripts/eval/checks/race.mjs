import { setImmediate as pause } from "node:timers/promises";
import { assert, load } from "./support.mjs";

const { openBoxOffice } = await load("src/box-office.js");

const seats = { last: 1, busy: 10, flaky: 5, free: 5 };
let failures = 1;
const office = openBoxOffice({
  async get(show) {
    if (show === "stuck") await new Promise(() => {});
    const left = seats[show];
    await pause();
    return left;
  },
  async set(show, count) {
    await pause();
    if (show === "flaky" && failures-- > 0) throw new Error("the store is down");
    seats[show] = count;
  },
});
const outcomes = async (...calls) =>
  (await Promise.allSettled(calls)).map((call) => call.reason?.message ?? call.value);

// Node exits when nothing is left to wait for, so a deadlock needs no timer.
let stage = "two reservations at once";
process.on("exit", () => stage && console.error(`Error: stopped at ${stage}`));

const lastSeat = await outcomes(office.reserve("last", 1), office.reserve("last", 1));
assert.deepEqual(lastSeat.sort(), [0, "sold out"], "the last seat is sold twice");

stage = "reservations beside cancellations";
const early = [office.reserve("busy", 2), office.cancel("busy", 1), office.reserve("busy", 3)];
await early[0];
await Promise.all([...early, office.reserve("busy", 1), office.cancel("busy", 2)]);
assert.equal(seats.busy, 7, "an update is lost when calls overlap");

stage = "a reservation after a failure";
const afterFailure = await outcomes(office.reserve("flaky", 1), office.reserve("flaky", 1));
assert.deepEqual(afterFailure, ["the store is down", 4], "one failure spoils the next call");

stage = "a reservation while another show is slow";
office.reserve("stuck", 1);
assert.equal(await office.reserve("free", 2), 3);
stage = undefined;
