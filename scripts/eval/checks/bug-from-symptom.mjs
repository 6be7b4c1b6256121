import { assert, load } from "./support.mjs";

const { quote } = await load("src/quote.js");

for (const [country, currency, total, withCoupon, reasons] of [
  ["DE", "EUR", 1200, 900, []],
  ["CH", "CHF", 1080, 810, []],
  ["IE", "EUR", 1169, 923, ["launch"]],
]) {
  const first = quote({ country, cents: 1000, coupons: ["PARTNER", "WELCOME"] });
  const second = quote({ country, cents: 1000 });
  assert.deepEqual(second, { currency, total, reasons }, `a coupon reaches the next customer in ${country}`);
  const expected = { currency, total: withCoupon, reasons: [...reasons, "PARTNER", "WELCOME"] };
  assert.deepEqual(first, expected, `coupons no longer work in ${country}`);
}
