import { isAscii } from "node:buffer";
import { isCharset, namesUtf8 } from "../../../core/charset.ts";
import { Problem } from "../../../core/errors.ts";
import { type FileText, HOW_TO_NAME } from "../../../workspace/text.ts";

/** The coding comment of Python and Ruby, in the first two lines, and the declarations of XML and CSS. */
const DECLARATION = /^(?:(?:.*\r?\n)?[ \t]*#.*?coding[:=][ \t]*|<\?xml[^>]*encoding=["']|@charset ")([\w-]+)/;

/** A file of plain ASCII is valid UTF-8, but its reader will not take it for that if it declares something else. */
export function requireAsDeclared(before: Uint8Array | undefined, after: FileText, newBytes: Uint8Array): void {
  if (after.encoding !== "UTF-8" || after.isNamed || after.hasBom) return;
  if ((before && !isAscii(before)) || isAscii(newBytes)) return;
  const declared = DECLARATION.exec(after.shown.slice(0, 1000))?.[1];
  if (!declared || namesUtf8(declared) || !isCharset(declared)) return;
  throw new Problem(
    `The file declares the encoding ${declared}, and the new text is not ASCII, so nothing was written. ${HOW_TO_NAME}`,
  );
}
