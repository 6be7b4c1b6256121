import { assert, BEFORE, load, read } from "./support.mjs";

const [now, before] = [await load("src/shipping.js"), await load(`${BEFORE}/src/shipping.js`)];
const code = read("src/shipping.js").replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, "");

assert.equal(code.match(/\bthrow\b/g)?.length, 1, "there is not exactly one throw");
assert.equal(code.match(/Math\.ceil/g)?.length, 1, "there is not exactly one Math.ceil");
assert.deepEqual(Object.keys(now), Object.keys(before), "the exports have changed");

function outcome(price, parcel) {
  try {
    return price(parcel);
  } catch (error) {
    return String(error);
  }
}

for (const name of Object.keys(before))
  for (const grams of [undefined, Number.NaN, -1, 0, 1, 500, 501, 1000, 1001, 12_345])
    for (const orderCents of [undefined, 0, 4999, 5000, 20_000, 20_001, 99_999, 100_000])
      for (const remote of [undefined, true]) {
        const parcel = { grams, orderCents, remote };
        const difference = `${name}(${JSON.stringify(parcel)}) has changed`;
        assert.equal(outcome(now[name], parcel), outcome(before[name], parcel), difference);
      }
