/** Unicode case folding. Upper case catches `ſ` and `ı`, which some servers read as `s` and `i`; lower first, `ẞ`. */
export function fold(text: string): string {
  return text.toLowerCase().toUpperCase().toLowerCase();
}
