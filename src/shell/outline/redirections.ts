import type { HereDoc, Redirection } from "unbash";

export function isInput({ descriptor, operator }: Redirection): boolean {
  return descriptor ? descriptor.type === "FileDescriptor" && descriptor.value === 0 : operator.startsWith("<");
}

export function leavesOutputAlone(node: Redirection): boolean {
  if (isInput(node)) return true;
  const isErrors = node.descriptor?.type === "FileDescriptor" && node.descriptor.value === 2;
  return isErrors && node.type === "Redirect" && node.target?.text === "/dev/null";
}

/** An expansion is left as one that no shell reading the text could foresee. */
export function hereText({ body, delimiter, operator }: HereDoc): { text: string } {
  const unescaped = (text: string): string => text.replace(/\\([$`\\])|\\\n/g, "$1");
  const expanded = body.parts?.map((part) => (part.type === "Literal" ? unescaped(part.text) : "${_}")).join("");
  const text = delimiter?.quoted ? body.text : (expanded ?? unescaped(body.text));
  return { text: operator === "<<-" ? text.replace(/^\t+/gm, "") : text };
}

export function cannotFail(node: Redirection): boolean {
  return node.type === "Redirect" && /^(&?>>?\/dev\/null|>&[12])$/.test(node.operator + node.target?.text);
}
