const PAGE_CHARACTERS = 24_000;

/** Cuts text into pages, between paragraphs, lines or words where it can. Joined, they are the text again. */
export function pagesOf(text: string, size: number = PAGE_CHARACTERS): string[] {
  const pages: string[] = [];
  let from = 0;
  while (text.length - from > size) {
    const page = text.slice(from, from + size);
    const gap = ["\n\n", "\n", " "].map((mark) => page.lastIndexOf(mark)).find((at) => at >= size * 0.75);
    const length = gap === undefined ? size - Number(/[\ud800-\udbff]/.test(page.slice(-1))) : gap + 1;
    pages.push(page.slice(0, length));
    from += length;
  }
  return [...pages, text.slice(from)];
}

/** The numbers of the pages on which a phrase begins, in any letter case and despite Markdown's escapes. */
export function pagesWith(phrase: string, pages: string[]): number[] {
  const plain = (text: string): string => text.toLowerCase().replaceAll("\\", "").replace(/\s+/g, " ");
  const wanted = plain(phrase);
  return pages.flatMap((page, index) => {
    const at = plain(page + (pages[index + 1] ?? "").slice(0, phrase.length * 2)).indexOf(wanted);
    return at >= 0 && at < plain(page).length ? [index + 1] : [];
  });
}
