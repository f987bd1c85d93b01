// Gives the page's own luminance, and the contrast of each text in view with what lies under it.
() => {
  const paint = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  function luminance(layers) {
    for (const colour of ["white", ...layers]) {
      paint.fillStyle = colour;
      paint.fillRect(0, 0, 1, 1);
    }
    const linear = (value) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    const [red, green, blue] = [...paint.getImageData(0, 0, 1, 1).data].map((byte) => linear(byte / 255));
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function grounds(element) {
    return element ? [...grounds(element.parentElement), getComputedStyle(element).backgroundColor] : [];
  }

  const contrasts = [];
  const texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  while (texts.nextNode()) {
    const { data, parentElement } = texts.currentNode;
    if (!data.trim() || !parentElement.checkVisibility() || parentElement.closest(":disabled")) continue;
    const under = grounds(parentElement);
    const pair = [luminance(under), luminance([...under, getComputedStyle(parentElement).color])];
    contrasts.push([data, (Math.max(...pair) + 0.05) / (Math.min(...pair) + 0.05)]);
  }
  return [luminance(grounds(document.body)), contrasts];
};
