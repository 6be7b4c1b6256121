// Converts HTML to Markdown. This file runs as a worker, so it must stay a module of its own.
import { htmlToMarkdown } from "@mdream/js/core";

export interface ConversionJob {
  html: string;
  url: string;
}

/** This file is the worker too. Reached only by `import()`, it is a file of its own inside the executable. */
export const WORKER_FILE: string = import.meta.url;

/** Each level indents every line within it, so without a limit a small page could make gigabytes. */
const MAX_NESTING = 12;
/** Many links under a long URL could make gigabytes too. Past this many added characters, they stay relative. */
const MAX_LINK_GROWTH = 20_000_000;

const WORDLESS_LINK = /(?<!!)\[\]\(https?:\/\/[^\s[\]]{1,4000}\)(?=\s|$)/g;

interface Tidied {
  title: string;
  /** Links are made absolute against this URL. */
  base: string | undefined;
  lead: string;
  main: string;
}

/** Converts a whole page. What stands before its main content, such as a sidebar, is moved to the end. */
export function convertHtml({ html, url }: ConversionJob): string {
  const { title, base, lead, main } = tidy(html, url);
  const convert = (part: string): string => htmlToMarkdown(part, { origin: base }).replace(WORDLESS_LINK, "").trim();
  const name = htmlToMarkdown(`<title>${title}</title>`, { format: "text" }).trim();
  const sections = [main, lead].map(convert).filter(Boolean);
  return [name && `Title: ${name}`, sections.join("\n\n---\n\n")].filter(Boolean).join("\n\n");
}

function tidy(html: string, url: string): Tidied {
  const mainStart = `<!--${crypto.randomUUID()}-->`;
  const titles: string[] = [];
  let base: string | undefined;
  let nesting = 0;
  let links = 0;
  const tidied = keepCodeLines(new HTMLRewriter())
    .on("script, style, template, svg, pre button", { element: (element) => void element.remove() })
    .on("title", {
      element(element) {
        titles.push("");
        element.remove();
      },
      text({ text }) {
        titles[titles.length - 1] += text;
      },
    })
    .on("base[href]", {
      element(element) {
        base ??= URL.parse(element.getAttribute("href") ?? "", url)?.href;
      },
    })
    .on("main, [role=main]", { element: (element) => void element.before(mainStart, { html: true }) })
    .on("details, summary, dl, dt, dd", { element: makePlainBlock })
    .on("[href], [src]", { element: () => void links++ })
    .on("a", { element: tidyLink })
    .on('img[src^="data:" i]', { element: (element) => void element.removeAttribute("src") })
    .on("blockquote, ul, ol", {
      element(element) {
        if (nesting >= MAX_NESTING) return void element.removeAndKeepContent();
        nesting++;
        element.onEndTag(() => void nesting--);
      },
    })
    .transform(html);
  const at = Math.max(tidied.indexOf(mainStart), 0);
  base ??= url;
  if (links * base.length > MAX_LINK_GROWTH) base = undefined;
  return { title: titles[0] ?? "", base, lead: tidied.slice(0, at), main: tidied.slice(at) };
}

/** Highlighters often make each line of code an element, with or without a line end of its own. */
function keepCodeLines(rewriter: HTMLRewriter): HTMLRewriter {
  let isMidLine = false;
  function noteLineStart(): void {
    isMidLine = false;
  }
  return rewriter
    .on("pre", {
      element: noteLineStart,
      text({ text }) {
        if (text) isMidLine = !text.endsWith("\n");
      },
    })
    .on("pre br", { element: noteLineStart })
    .on("pre div, pre > code:nth-of-type(n+2)", {
      element(line) {
        if (isMidLine) line.before("\n");
        line.removeAndKeepContent();
        noteLineStart();
      },
    });
}

/** Unwraps an element that Markdown has no form for, since the converter would keep it and its content as HTML. */
function makePlainBlock(element: HTMLRewriterTypes.Element): void {
  element.before("<p></p>", { html: true }).after("<p></p>", { html: true }).removeAndKeepContent();
}

/** A link that leads to no other page is only its words. Any other is written anew, in quotes. */
function tidyLink(link: HTMLRewriterTypes.Element): void {
  const href = link.getAttribute("href")?.trim();
  if (!href || /^(#|javascript:|data:)/i.test(href)) link.removeAndKeepContent();
  else link.setAttribute("href", href).removeAttribute("title");
}

if (!Bun.isMainThread) addEventListener("message", (event) => postMessage(convertHtml((event as MessageEvent).data)));
