// This file formats floats and times as the C library does, for `printf` and prompt strings.
export const LEADING_FLOAT =
  /^[-+]?(?:inf(?:inity)?|nan|0x[\da-f]+\.?[\da-f]*(?:p[-+]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)/i;

const MANTISSA_BITS = 64;
/** A larger exponent is beyond the range of a long double. */
const MAX_EXPONENT = 4932;

type Fraction = [numerator: bigint, denominator: bigint];

const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAY_MILLISECONDS = 86_400_000;

const COMPOSITE_TIME_FORMATS: Record<string, string> = {
  c: "%a %b %e %T %Y",
  D: "%m/%d/%y",
  F: "%Y-%m-%d",
  h: "%b",
  r: "%I:%M:%S %p",
  R: "%H:%M",
  T: "%H:%M:%S",
  x: "%m/%d/%y",
  X: "%H:%M:%S",
};

/**
 * Formats an unsigned number for `%f`, `%e`, `%g` or `%a`. `keepsPoint` is the `#` flag. Bash prints floats as C does,
 * from a long double, and rounds a tie to the even digit. JavaScript's `toFixed` differs on both counts, so the numbers
 * are kept as exact fractions here.
 */
export function formatFloat(
  text: string,
  conversion: string,
  precision: number | undefined,
  keepsPoint: boolean,
): string {
  const lower = text.toLowerCase();
  const exact = /^[in]/.test(lower) ? undefined : parseFraction(lower);
  if (!exact) return lower === "nan" ? "nan" : "inf";
  const binary = findLeadingDigits(exact, 2, MANTISSA_BITS);
  const value = scaleFraction([binary.digits, 1n], 2n, binary.exponent - MANTISSA_BITS + 1);

  const withPoint = (digits: string, places: number): string => {
    const padded = digits.padStart(places + 1, "0");
    return places > 0 ? `${padded.slice(0, -places)}.${padded.slice(-places)}` : padded + (keepsPoint ? "." : "");
  };
  const trimmed = (number: string): string =>
    keepsPoint ? number : number.replace(/\.0*(?=[ep][-+]|$)|(\.\w*?[^0])0+(?=[ep][-+]|$)/, "$1");
  const signed = (exponent: number, width: number): string =>
    (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(width, "0");
  const fixed = (places: number): string => withPoint(String(roundFraction(scaleFraction(value, 10n, places))), places);
  const scientific = (places: number): string => {
    const { digits, exponent } = findLeadingDigits(value, 10, places + 1);
    return `${withPoint(String(digits), places)}e${signed(exponent, 2)}`;
  };

  if (conversion === "f") return fixed(precision ?? 6);
  if (conversion === "e") return scientific(precision ?? 6);
  if (conversion === "a") {
    const places = precision ?? 15;
    const digits = roundFraction(scaleFraction([binary.digits, 1n], 16n, places - 15)).toString(16);
    const number = `0x${withPoint(digits, places)}p${signed(binary.digits ? binary.exponent - 3 : 0, 1)}`;
    return precision === undefined ? trimmed(number) : number;
  }
  const significant = (precision ?? 6) || 1;
  const { exponent } = findLeadingDigits(value, 10, significant);
  return trimmed(
    exponent < -4 || exponent >= significant ? scientific(significant - 1) : fixed(significant - 1 - exponent),
  );
}

function parseFraction(text: string): Fraction | undefined {
  const isHex = text.startsWith("0x");
  const [mantissa = "", power = "0"] = text.split(isHex ? "p" : "e");
  const [whole, decimals = ""] = mantissa.split(".");
  const exponent = Number(power) - decimals.length * (isHex ? 4 : 1);
  if (Math.abs(Number(power)) > MAX_EXPONENT) return exponent > 0 ? undefined : [0n, 1n];
  return scaleFraction([BigInt(whole + decimals), 1n], isHex ? 2n : 10n, exponent);
}

function scaleFraction([numerator, denominator]: Fraction, base: bigint, exponent: number): Fraction {
  const factor = base ** BigInt(Math.abs(exponent));
  return exponent < 0 ? [numerator, denominator * factor] : [numerator * factor, denominator];
}

/** Returns the first `count` digits in `base`, rounded, and the power of the first. */
function findLeadingDigits(value: Fraction, base: number, count: number): { digits: bigint; exponent: number } {
  if (value[0] === 0n) return { digits: 0n, exponent: 0 };
  let exponent = value[0].toString(base).length - value[1].toString(base).length - 1;
  for (; ; exponent++) {
    const digits = roundFraction(scaleFraction(value, BigInt(base), count - 1 - exponent));
    if (digits.toString(base).length === count) return { digits, exponent };
  }
}

function roundFraction([numerator, denominator]: Fraction): bigint {
  const whole = numerator / denominator;
  const excess = 2n * (numerator % denominator) - denominator;
  return excess > 0n || (excess === 0n && whole % 2n === 1n) ? whole + 1n : whole;
}

/** Formats a time as `strftime` does in the C locale. */
export function strftime(format: string, time: number, zone: string | undefined): string {
  const { minutes, name } = resolveZone(time, zone);
  const date = new Date(time + minutes * 60_000);
  const [year, weekday, hour] = [date.getUTCFullYear(), date.getUTCDay(), date.getUTCHours()];
  const dayOfYear = (day: Date): number =>
    Math.floor((day.getTime() - Date.UTC(day.getUTCFullYear())) / DAY_MILLISECONDS);
  const sinceMonday = (weekday + 6) % 7;
  const thursday = new Date(date.getTime() + (3 - sinceMonday) * DAY_MILLISECONDS);
  const pad = (value: number, width = 2, filler = "0"): string => String(value).padStart(width, filler);

  const fields: Record<string, string | undefined> = {
    a: DAYS[weekday]?.slice(0, 3),
    A: DAYS[weekday],
    b: MONTHS[date.getUTCMonth()]?.slice(0, 3),
    B: MONTHS[date.getUTCMonth()],
    C: pad(Math.floor(year / 100)),
    d: pad(date.getUTCDate()),
    e: pad(date.getUTCDate(), 2, " "),
    g: pad(thursday.getUTCFullYear() % 100),
    G: String(thursday.getUTCFullYear()),
    H: pad(hour),
    I: pad(hour % 12 || 12),
    j: pad(dayOfYear(date) + 1, 3),
    k: pad(hour, 2, " "),
    l: pad(hour % 12 || 12, 2, " "),
    m: pad(date.getUTCMonth() + 1),
    M: pad(date.getUTCMinutes()),
    n: "\n",
    p: hour < 12 ? "AM" : "PM",
    P: hour < 12 ? "am" : "pm",
    s: String(Math.floor(time / 1000)),
    S: pad(date.getUTCSeconds()),
    t: "\t",
    u: String(sinceMonday + 1),
    U: pad(Math.floor((dayOfYear(date) + 7 - weekday) / 7)),
    V: pad(Math.floor(dayOfYear(thursday) / 7) + 1),
    w: String(weekday),
    W: pad(Math.floor((dayOfYear(date) + 7 - sinceMonday) / 7)),
    y: pad(year % 100),
    Y: String(year),
    z: (minutes < 0 ? "-" : "+") + pad(Math.floor(Math.abs(minutes) / 60)) + pad(Math.abs(minutes) % 60),
    Z: name,
    "%": "%",
  };
  return format.replace(/%([-_0^]?)[EO]?(.)/g, (whole, flag: string, letter: string) => {
    const composite = COMPOSITE_TIME_FORMATS[letter];
    const field = composite ? strftime(composite, time, zone) : (fields[letter] ?? whole);
    if (flag === "" || flag === "^") return flag ? field.toUpperCase() : field;
    const bare = field.replace(/^[0 ]+(?=.)/, "");
    return flag === "-" ? bare : bare.padStart(field.length, flag === "_" ? " " : "0");
  });
}

/** Returns a zone's distance from UTC in minutes, and its short name. `zone` is as in `TZ`: `Asia/Tokyo` or `JST-9`. */
function resolveZone(time: number, zone: string | undefined): { minutes: number; name: string } {
  const shown = (timeZoneName: "short" | "longOffset"): string => {
    const format = new Intl.DateTimeFormat("en-US", { timeZone: zone?.replace(/^:/, ""), timeZoneName });
    return format.formatToParts(time).find(({ type }) => type === "timeZoneName")?.value ?? "";
  };
  const minutesIn = (text: string): number => {
    const [, sign, hours = 0, minutes = 0] = /([-+]?)(\d+)(?::(\d+))?/.exec(text) ?? [];
    return (sign === "-" ? -1 : 1) * (Number(hours) * 60 + Number(minutes));
  };
  try {
    return { minutes: minutesIn(shown("longOffset")), name: shown("short") };
  } catch {
    return { minutes: -minutesIn(zone ?? ""), name: /^[A-Za-z]{3,}/.exec(zone ?? "")?.[0] ?? "UTC" };
  }
}
