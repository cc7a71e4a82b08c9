"""A loop whose fourth iteration divides zero by zero."""

from onetui.settings import Settings

LOOP = """
graph @0(%0 "x": f32[2]) {
  %1, %2 = while 0, %0 cond=@1 body=@2
  %3 "y" = neg %2
  return %3
}
graph @1(%10: i32[], %11: f32[2]) {
  %12 = less %10, 5
  return %12
}
graph @2(%20: i32[], %21: f32[2]) {
  %22 "next" = add %20, 1
  %23 = cast %20 : f32[]
  %24 "gap" = sub %23, 3.0
  %25 "one" = div %24, %24
  %26 "sum" = add %21, %25
  return %22, %26
}
"""


def written(folder, text=LOOP, **settings):
    (path := folder / "model.ir").write_text(text)
    return Settings(path, **settings)
