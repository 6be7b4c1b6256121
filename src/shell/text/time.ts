const DAYS = ["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"];
const MONTHS = "January February March April May June July August September October November December".split(" ");
const DAY_MILLISECONDS = 86_400_000;

const COMPOSITE: Record<string, string> = {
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

/** A zone's distance from UTC in minutes, and its short name. `zone` is as in `TZ`: `Asia/Tokyo` or `JST-9`. */
function zoneAt(time: number, zone: string | undefined): { minutes: number; name: string } {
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

/** `strftime` in the C locale. */
export function formatTime(format: string, time: number, zone: string | undefined): string {
  const { minutes, name } = zoneAt(time, zone);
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
    const composite = COMPOSITE[letter];
    const field = composite ? formatTime(composite, time, zone) : (fields[letter] ?? whole);
    if (flag === "" || flag === "^") return flag ? field.toUpperCase() : field;
    const bare = field.replace(/^[0 ]+(?=.)/, "");
    return flag === "-" ? bare : bare.padStart(field.length, flag === "_" ? " " : "0");
  });
}
