// Shows the view that the controls name. document.py writes the views, and assets.py the assets.
const MAX_DECODED_ASSETS = 400

const [compressedLesson, ...assetLines] = document.getElementById("data").textContent.split("\n")
const compressedAssets = new Map(assetLines.map((line) => line.split(" ")))
const decodedAssets = new Map() // promises of bytes, the least recently used first
const root = document.documentElement
const controls = [...document.querySelectorAll(".control :is(input, select)")]
const themeButton = document.getElementById("theme")

function decompress(base64) {
  const text = atob(base64)
  const bytes = new Uint8Array(text.length)
  for (let index = 0; index < bytes.length; index++) bytes[index] = text.charCodeAt(index)
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")))
}

async function decodeAsset(id) {
  const stored = new Uint8Array(await decompress(compressedAssets.get(id)).arrayBuffer())
  if (!"pv".includes(id[0])) return stored
  const bytes = new Uint8Array(stored.length)
  let [offset, value] = [0, 0]
  for (let plane = 0; plane < 4; plane++)
    for (let index = plane; index < bytes.length; index += 4)
      bytes[index] = value = (value + stored[offset++]) & 255
  return bytes
}

function loadAsset(id) {
  const bytes = decodedAssets.get(id) ?? decodeAsset(id)
  decodedAssets.delete(id)
  decodedAssets.set(id, bytes)
  if (decodedAssets.size > MAX_DECODED_ASSETS)
    decodedAssets.delete(decodedAssets.keys().next().value)
  return bytes
}

const lesson = await decompress(compressedLesson).json()
const player = new Player(document.body, loadAsset, moveToNearestTap)
const getPosition = () =>
  controls.map((control) => Number(control.type == "checkbox" ? control.checked : control.value))

function moveToNearestTap(figure, gesture, [point]) {
  if (gesture != "tap") return
  for (const [axis, targets] of Object.entries(lesson.taps[figure] ?? {})) {
    const getDistance = ([coordinate]) => Math.abs(coordinate - point["xy".indexOf(axis)])
    const [, moves] = targets.reduce((best, target) =>
      getDistance(target) < getDistance(best) ? target : best,
    )
    for (const [control, value] of Object.entries(moves)) controls[control].value = value
  }
  showView()
}

async function showView() {
  const position = getPosition()
  controls.forEach((control, index) => {
    if (control.type != "range") return
    const label = lesson.labels[index][position[index]]
    control.setAttribute("aria-valuetext", label)
    control.previousElementSibling.textContent = label
  })
  await player.show(lesson.views[position.join()])
  await decodeNeighbours(position)
}

async function decodeNeighbours(position) {
  for (const [index, value] of position.entries())
    for (const step of [1, -1]) {
      const view = lesson.views[position.with(index, value + step).join()]
      for (const figure of player.figures) {
        if (getPosition().join() != position.join()) return
        if (view?.figures[figure.key]) await figure.loadFrame(view.figures[figure.key], loadAsset)
      }
    }
}

function setTheme(isDark) {
  root.classList.toggle("dark", isDark)
  themeButton.setAttribute("aria-pressed", isDark)
  player.setInk({
    default: lesson.ink,
    replacement: getComputedStyle(root).getPropertyValue("--faint"),
  })
}

const systemTheme = matchMedia("(prefers-color-scheme: dark)")
systemTheme.onchange = () => setTheme(systemTheme.matches)
themeButton.onclick = () => setTheme(!root.classList.contains("dark"))
for (const control of controls) control.oninput = showView
setTheme(systemTheme.matches)
showView()
