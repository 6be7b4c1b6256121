import { BlockList, isIP, isIPv6 } from "node:net";

/** This machine, private and shared networks, link-local addresses, and ranges that name no one host. */
const PRIVATE_V4 = `0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24
  192.168.0.0/16 198.18.0.0/15 224.0.0.0/3 168.63.129.16/32`;

/** Unspecified, loopback and IPv4-compatible; translated; local NAT64; Teredo; unique, link- and site-local; multicast. */
const PRIVATE_V6 = "::/96 ::ffff:0:0:0/96 64:ff9b:1::/48 2001::/32 fc00::/7 fe80::/10 fec0::/10 ff00::/8";

/** A single label, or a name under one that the public DNS never holds. */
const LOCAL_NAME = /^[^.]*$|\.(localhost|localdomain|local|internal|home\.arpa)$/;

const privateRanges = new BlockList();

function parseRanges(list: string): [address: string, bits: number][] {
  return list.split(/\s+/).map((range) => [range.replace(/\/.*/, ""), Number(range.replace(/.*\//, ""))]);
}

for (const [address, bits] of parseRanges(PRIVATE_V6)) privateRanges.addSubnet(address, bits, "ipv6");
for (const [address, bits] of parseRanges(PRIVATE_V4)) {
  const groups = Buffer.from(address.split(".").map(Number)).toString("hex").replace(/^.{4}/, "$&:");
  privateRanges.addSubnet(address, bits, "ipv4");
  // An IPv6 address can carry an IPv4 one: mapped, through NAT64, or through 6to4.
  privateRanges.addSubnet(`::ffff:${groups}`, 96 + bits, "ipv6");
  privateRanges.addSubnet(`64:ff9b::${groups}`, 96 + bits, "ipv6");
  privateRanges.addSubnet(`2002:${groups}::`, 16 + bits, "ipv6");
}

/** Whether an address is anything but a host on the public internet. */
export function isPrivateAddress(address: string): boolean {
  const bare = address.replace(/%.*/, "");
  return !isIP(bare) || privateRanges.check(bare, isIPv6(bare) ? "ipv6" : "ipv4");
}

/** A URL's host without its port, or the brackets of an IPv6 address. */
export function getBareHostname(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, "");
}

/** Whether a URL's host is private by its spelling, with no look-up. */
export function isPrivateHost(url: URL): boolean {
  const name = getBareHostname(url).replace(/\.$/, "");
  return isIP(name) ? isPrivateAddress(name) : LOCAL_NAME.test(name);
}
