//! A bar chart of ratios, on a logarithmic scale, as SVG.

const ROW: usize = 16;
const WIDTH: usize = 720;
const TOP: usize = 48;
/// Where a ratio of 1 stands, and how far a doubling reaches.
const PARITY: f64 = 220.0;
const OCTAVE: f64 = 80.0;

pub fn draw(ratios: &[(&str, f64)]) -> String {
    let x = |ratio: f64| PARITY + ratio.clamp(0.5, 48.0).log2() * OCTAVE;
    let height = TOP + ROW * (ratios.len() + 1);
    let grid = [1.0, 2.0, 4.0, 8.0, 16.0, 32.0].map(|ratio| {
        let (x, y) = (x(ratio), TOP - 6);
        format!("<path d='M{x} {TOP}V{height}' stroke='#ddd'/><text x='{x}' y='{y}' text-anchor='middle'>{ratio}×</text>\n")
    });
    let bars = ratios.iter().zip(0..).map(|(&(name, ratio), row)| {
        let (left, right) = (x(ratio).min(PARITY), x(ratio).max(PARITY));
        let (top, colour) = (TOP + row * ROW + 3, if ratio < 1.0 { "#c8553d" } else { "#2a6f97" });
        let (width, label, line) = (right - left, right + 4.0, top + 10);
        format!(
            "<text x='8' y='{line}'>{name}</text>\
             <rect x='{left:.1}' y='{top}' width='{width:.1}' height='12' fill='{colour}'/>\
             <text x='{label:.1}' y='{line}'>{ratio:.1}</text>\n"
        )
    });
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' height='{height}' font-family='sans-serif' font-size='12'>\n\
         <rect width='100%' height='100%' fill='white'/>\n\
         <text x='8' y='20' font-size='14'>topic16 ÷ the fastest peer, for each second of broker CPU time</text>\n\
         {}{}</svg>\n",
        grid.concat(),
        bars.collect::<String>()
    )
}
