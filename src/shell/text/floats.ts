/*
 * Bash prints floats as C does, from a long double, and rounds a tie to the even digit. JavaScript's `toFixed`
 * differs on both counts, so the numbers are kept as exact fractions here.
 */

export const LEADING_FLOAT =
  /^[-+]?(?:inf(?:inity)?|nan|0x[\da-f]+\.?[\da-f]*(?:p[-+]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)/i;

const MANTISSA_BITS = 64;
/** Beyond the range of a long double. */
const MAX_EXPONENT = 4932;

type Fraction = [numerator: bigint, denominator: bigint];

function scaled([numerator, denominator]: Fraction, base: bigint, exponent: number): Fraction {
  const factor = base ** BigInt(Math.abs(exponent));
  return exponent < 0 ? [numerator, denominator * factor] : [numerator * factor, denominator];
}

function rounded([numerator, denominator]: Fraction): bigint {
  const whole = numerator / denominator;
  const excess = 2n * (numerator % denominator) - denominator;
  return excess > 0n || (excess === 0n && whole % 2n === 1n) ? whole + 1n : whole;
}

/** The first `count` digits in `base`, rounded, and the power of the first. */
function leadingDigits(value: Fraction, base: number, count: number): { digits: bigint; exponent: number } {
  if (value[0] === 0n) return { digits: 0n, exponent: 0 };
  let exponent = value[0].toString(base).length - value[1].toString(base).length - 1;
  for (; ; exponent++) {
    const digits = rounded(scaled(value, BigInt(base), count - 1 - exponent));
    if (digits.toString(base).length === count) return { digits, exponent };
  }
}

function parse(text: string): Fraction | undefined {
  const isHex = text.startsWith("0x");
  const [mantissa = "", power = "0"] = text.split(isHex ? "p" : "e");
  const [whole, decimals = ""] = mantissa.split(".");
  const exponent = Number(power) - decimals.length * (isHex ? 4 : 1);
  if (Math.abs(Number(power)) > MAX_EXPONENT) return exponent > 0 ? undefined : [0n, 1n];
  return scaled([BigInt(whole + decimals), 1n], isHex ? 2n : 10n, exponent);
}

/** Formats an unsigned number for `%f`, `%e`, `%g` or `%a`. `keepsPoint` is the `#` flag. */
export function formatFloat(
  text: string,
  conversion: string,
  precision: number | undefined,
  keepsPoint: boolean,
): string {
  const lower = text.toLowerCase();
  const exact = /^[in]/.test(lower) ? undefined : parse(lower);
  if (!exact) return lower === "nan" ? "nan" : "inf";
  const binary = leadingDigits(exact, 2, MANTISSA_BITS);
  const value = scaled([binary.digits, 1n], 2n, binary.exponent - MANTISSA_BITS + 1);

  const withPoint = (digits: string, places: number): string => {
    const padded = digits.padStart(places + 1, "0");
    return places > 0 ? `${padded.slice(0, -places)}.${padded.slice(-places)}` : padded + (keepsPoint ? "." : "");
  };
  const trimmed = (number: string): string =>
    keepsPoint ? number : number.replace(/\.0*(?=[ep][-+]|$)|(\.\w*?[^0])0+(?=[ep][-+]|$)/, "$1");
  const signed = (exponent: number, width: number): string =>
    (exponent < 0 ? "-" : "+") + String(Math.abs(exponent)).padStart(width, "0");
  const fixed = (places: number): string => withPoint(String(rounded(scaled(value, 10n, places))), places);
  const scientific = (places: number): string => {
    const { digits, exponent } = leadingDigits(value, 10, places + 1);
    return `${withPoint(String(digits), places)}e${signed(exponent, 2)}`;
  };

  if (conversion === "f") return fixed(precision ?? 6);
  if (conversion === "e") return scientific(precision ?? 6);
  if (conversion === "a") {
    const places = precision ?? 15;
    const digits = rounded(scaled([binary.digits, 1n], 16n, places - 15)).toString(16);
    const number = `0x${withPoint(digits, places)}p${signed(binary.digits ? binary.exponent - 3 : 0, 1)}`;
    return precision === undefined ? trimmed(number) : number;
  }
  const significant = (precision ?? 6) || 1;
  const { exponent } = leadingDigits(value, 10, significant);
  return trimmed(
    exponent < -4 || exponent >= significant ? scientific(significant - 1) : fixed(significant - 1 - exponent),
  );
}
